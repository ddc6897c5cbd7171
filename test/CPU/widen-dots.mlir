// RUN: swa-opt %s --swa-widen-dots | FileCheck %s --check-prefixes=CHECK,WIDE
// RUN: swa-opt %s --swa-widen-dots=keep-bf16 | FileCheck %s --check-prefixes=CHECK,KEEP

!sum = tensor<4x4xf32>

// CHECK-LABEL: func.func @invariant_operand_is_widened_outside_the_loop
// CHECK: %[[WIDE:.+]] = arith.extf %{{.+}} : tensor<4x4xf16> to tensor<4x4xf32>
// CHECK: scf.for
// CHECK-NEXT: swa.dot {{.*}}%[[WIDE]], {{.*}} : tensor<4x4xf32>, tensor<4x4xf32>
func.func @invariant_operand_is_widened_outside_the_loop(
    %x: tensor<4x4xf16>, %zero: !sum, %n: i32) {
  %0 = scf.for %i = %n to %n step %n iter_args(%acc = %zero) -> !sum : i32 {
    %1 = swa.dot %x, %x, %acc : tensor<4x4xf16>, tensor<4x4xf16> -> !sum
    scf.yield %1 : !sum
  }
  return
}

// CHECK-LABEL: func.func @fp8_is_widened_in_one_step
// CHECK-NEXT: arith.extf %{{.+}} : tensor<4x4xf8E5M2> to tensor<4x4xf32>
// CHECK-NEXT: arith.extf %{{.+}} : tensor<4x4xf8E5M2> to tensor<4x4xf32>
// CHECK-NEXT: swa.dot
func.func @fp8_is_widened_in_one_step(%x: tensor<4x4xf8E5M2>, %acc: !sum) {
  %0 = arith.extf %x : tensor<4x4xf8E5M2> to tensor<4x4xf16>
  %1 = swa.dot %0, %0, %acc : tensor<4x4xf16>, tensor<4x4xf16> -> !sum
  return
}

// CHECK-LABEL: func.func @weights_are_not_rounded
// CHECK-SAME: (%[[X:[^:]+]]:
// CHECK-NEXT: swa.dot %[[X]], %[[X]],
func.func @weights_are_not_rounded(%x: !sum) {
  %0 = arith.truncf %x : !sum to tensor<4x4xf16>
  %1 = swa.dot %0, %0, %x : tensor<4x4xf16>, tensor<4x4xf16> -> !sum
  return
}

// CHECK-LABEL: func.func @bf16_is_kept_only_in_pairs
// WIDE: swa.dot {{.*}} : tensor<4x2xf32>,
// KEEP: swa.dot {{.*}} : tensor<4x2xbf16>,
// CHECK: swa.dot {{.*}} : tensor<4x3xf32>,
func.func @bf16_is_kept_only_in_pairs(
    %even: tensor<4x2xbf16>, %odd: tensor<4x3xbf16>, %acc: !sum) {
  %0 = swa.dot %even, %even transposed, %acc
      : tensor<4x2xbf16>, tensor<4x2xbf16> -> !sum
  %1 = swa.dot %odd, %odd transposed, %acc
      : tensor<4x3xbf16>, tensor<4x3xbf16> -> !sum
  return
}
