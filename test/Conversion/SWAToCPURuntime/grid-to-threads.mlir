// RUN: swa-opt %s --split-input-file --swa-convert-grid-to-threads --verify-diagnostics | FileCheck %s

// The body gets its own constants, and its allocation is the scratch argument.
// CHECK-LABEL: func.func private @fill.grid(
// CHECK-SAME: %[[CONTEXT:.+]]: !llvm.ptr, %[[POINT:.+]]: i64, %[[SCRATCH:.+]]: !llvm.ptr {llvm.noalias})
// CHECK: %[[C0:.+]] = arith.constant 0 : index
// CHECK: llvm.load %[[CONTEXT]] : !llvm.ptr -> !llvm.struct<(i32, i8)>
// CHECK: %[[TEAM:.+]] = arith.constant 2 : i64
// CHECK: arith.remui %[[POINT]], %[[TEAM]]
// CHECK: llvm.insertvalue %[[SCRATCH]]
// CHECK-NOT: memref.alloca
// CHECK: memref.store %{{.+}}, %{{.+}}[%[[C0]]]

// CHECK-LABEL: func.func @fill(
// CHECK: %[[STACK:.+]] = llvm.alloca
// CHECK: %[[POINTS:.+]] = arith.muli
// CHECK: %[[BODY:.+]] = constant @fill.grid
// CHECK: llvm.store %{{.+}}, %[[STACK]]
// CHECK: call @swaRunGrid(%[[BODY]], %[[STACK]], %[[POINTS]], %c128_i64)
func.func @fill(%n: i32, %byte: i8) {
  %c0 = arith.constant 0 : index
  swa.grid (%i) in (%n) team %member of 2 {
    %scratch = memref.alloca() : memref<128xi8>
    memref.store %byte, %scratch[%c0] : memref<128xi8>
  }
  return
}

// -----

// CHECK: func.func private @swaRunGrid
// CHECK-NOT: func.func private @swaRunGrid
// CHECK-LABEL: func.func @two_grids(
// CHECK: constant @two_grids.grid :
// CHECK: constant @two_grids.grid_0 :
func.func @two_grids() {
  swa.grid () in () team %member of 1 {}
  swa.grid () in () team %member of 1 {}
  return
}

// -----

func.func @captures_a_tile(%tile: tensor<4x4xf32>) {
  // expected-error @below {{captures a value of type 'tensor<4x4xf32>'; expected no tiles}}
  swa.grid () in () team %member of 1 {
    %0 = arith.negf %tile : tensor<4x4xf32>
  }
  return
}

// -----

// expected-error @below {{is not in a 'func.func' of the top module}}
swa.grid () in () team %member of 1 {}
