// RUN: swa-opt %s --swa-lower-to-threads | FileCheck %s

// A grid that leads an independent one waits in its place, before it lets that
// one start. The independent one waits only after its own work.
// CHECK-LABEL: llvm.func @swa_overlap(
// CHECK:         nvvm.griddepcontrol wait
// CHECK-NEXT:    nvvm.griddepcontrol launch_dependents
// CHECK-LABEL: llvm.func @swa_overlap_0(
// CHECK-NOT:     nvvm.griddepcontrol wait
// CHECK:         nvvm.griddepcontrol launch_dependents
// CHECK-NOT:     nvvm.griddepcontrol wait
// CHECK:         llvm.store %{{.+}} : f32, !llvm.ptr<1>
// CHECK:         nvvm.griddepcontrol wait
!array = memref<?xf32>
func.func @overlap(%a: !array, %b: !array, %n: i32) {
  %ones = arith.constant dense<1.0> : tensor<64x1xf32>
  swa.grid (%i) in (%n) team %member of 1 {
    swa.store %ones, %a[%i] box [64] : tensor<64x1xf32>, !array
  }
  swa.grid (%i) in (%n) team %member of 1 attributes {independent} {
    swa.store %ones, %b[%i] box [64] : tensor<64x1xf32>, !array
  }
  return
}
