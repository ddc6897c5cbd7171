// RUN: swa-opt %s --swa-rotate-sweeps | FileCheck %s
// RUN: sed 's/overlap = true/overlap = false/' %s | swa-opt --swa-rotate-sweeps | FileCheck %s --check-prefix=PLAIN

!tile = tensor<64x64xf16>
!sums = tensor<64x64xf32>

// CHECK-LABEL: func.func @last_product_moves_to_next_step
// CHECK-SAME:      %[[A:.+]]: tensor<64x64xf16>, %[[B:.+]]: tensor<64x64xf16>, %[[C:.+]]: tensor<64x64xf32>,
// CHECK-NOT:     swa.dot
// CHECK:         %[[LOOP:.+]]:3 = scf.for {{.*}} iter_args(%[[ACC:.+]] = %[[C]], %[[LHS:.+]] = %[[A]], %[[RHS:.+]] = %[[B]])
// CHECK:           swa.dot %[[A]], %[[B]] transposed
// CHECK:           %[[OLD:.+]] = swa.dot %[[LHS]], %[[RHS]], %[[ACC]]
// CHECK:           %[[P:.+]] = arith.truncf
// CHECK:           scf.yield %[[OLD]], %[[P]], %[[B]]
// CHECK:         %[[LAST:.+]] = swa.dot %[[LOOP]]#1, %[[LOOP]]#2, %[[LOOP]]#0
// CHECK:         swa.store %[[LAST]]

// PLAIN:         %[[FIRST:.+]] = swa.dot
// PLAIN:         scf.for {{.*}} iter_args(%{{[a-z0-9]+}} = %[[FIRST]])
func.func @last_product_moves_to_next_step(%a: !tile, %b: !tile, %c: !sums, %n: i32,
                                           %out: memref<64x64xf32>) {
  swa.grid () in () team %member of 1 attributes {schedule = #swa.schedule<overlap = true>} {
    %first = swa.dot %a, %b, %c : !tile, !tile -> !sums
    %sum = scf.for %i = %member to %n step %n iter_args(%acc = %first) -> !sums : i32 {
      %s = swa.dot %a, %b transposed, %c : !tile, !tile -> !sums
      %p = arith.truncf %s : !sums to !tile
      %next = swa.dot %p, %b, %acc : !tile, !tile -> !sums
      scf.yield %next : !sums
    }
    swa.store %sum, %out[%member, %member] box [64, 64] : !sums, memref<64x64xf32>
  }
  return
}
