// RUN: swa-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: func.func @identities
// CHECK-SAME: (%[[T:.+]]: tensor<4x1xf32>,
// CHECK-NEXT: return %[[T]]
func.func @identities(%t: tensor<4x1xf32>, %i: i32) -> tensor<4x1xf32> {
  %0 = swa.concat %t : tensor<4x1xf32> -> tensor<4x1xf32>
  %1 = swa.slice %0[%i * 2] : tensor<4x1xf32> -> tensor<4x1xf32>
  %2 = swa.broadcast %1 : tensor<4x1xf32> -> tensor<4x1xf32>
  return %2 : tensor<4x1xf32>
}

// CHECK-LABEL: func.func @broadcast_constant
// CHECK-NEXT: %[[C:.+]] = arith.constant dense<7> : tensor<4x8xi32>
// CHECK-NEXT: return %[[C]]
func.func @broadcast_constant() -> tensor<4x8xi32> {
  %c = arith.constant 7 : i32
  %0 = swa.broadcast %c : i32 -> tensor<4x1xi32>
  %1 = swa.broadcast %0 : tensor<4x1xi32> -> tensor<4x8xi32>
  return %1 : tensor<4x8xi32>
}

// CHECK-LABEL: func.func @grid_without_stores_is_dead
// CHECK-NEXT: return
func.func @grid_without_stores_is_dead(%a: memref<?xf32>, %n: i32) {
  swa.grid (%i) in (%n) team %member of 1 {
    %0 = swa.load %a[%i] box [4] : memref<?xf32> -> tensor<4x1xf32>
  }
  return
}
