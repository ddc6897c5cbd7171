// RUN: swa-opt %s --swa-outline-grids | FileCheck %s

// CHECK-LABEL: func.func @"arithmetic moves"
// CHECK:         wg.launch @kernels::@swa_arithmetic_moves(%arg0, %arg1 : memref<?x64xf16>, i32)
// CHECK:         wg.launch @kernels::@[[SECOND:swa_arithmetic_moves_[0-9]+]](%arg1 : i32)
// CHECK:       gpu.module @kernels
// CHECK:         gpu.func @swa_arithmetic_moves(%[[ARRAY:.+]]: memref<?x64xf16>, %{{.+}}: i32) kernel
// CHECK:           memref.dim %[[ARRAY]]
// CHECK:           %[[SIZE:.+]] = arith.addi
// CHECK:           swa.grid (%{{.+}}) in (%[[SIZE]])
// CHECK:         gpu.func @[[SECOND]]
func.func @"arithmetic moves"(%array: memref<?x64xf16>, %extra: i32) {
  %c0 = arith.constant 0 : index
  %dim = memref.dim %array, %c0 : memref<?x64xf16>
  %rows = arith.index_cast %dim : index to i32
  %size = arith.addi %rows, %extra : i32
  swa.grid (%i) in (%size) team %member of 1 {}
  swa.grid (%i) in (%extra) team %member of 1 {}
  return
}
