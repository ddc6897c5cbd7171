// RUN: swa-opt %s | swa-opt | FileCheck %s
// RUN: swa-opt %s --mlir-print-op-generic | swa-opt | FileCheck %s

!array = memref<?x64xf16>
!bytes = memref<?x64xf8E5M2>
!tile = tensor<64x64xf16>
!ring = !wg.ring<!tile>
!buffer = !wg.buffer<!tile of 64>
!narrow_ring = !wg.ring<tensor<64x64xf8E5M2>>
!narrow = !wg.buffer<tensor<64x64xf8E5M2> of 64>
!future = !wg.future<tensor<64x32xf32>>

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @every_op
  gpu.func @every_op(%a: !array, %b: !bytes, %i: i32) kernel {
    // CHECK: %[[OWN:.+]] = wg.ring stages 2 dealt zeroed : !wg.ring<tensor<64x64xf16>>
    %own = wg.ring stages 2 dealt zeroed : !ring
    %wide = wg.ring stages 3 : !ring
    %raw = wg.ring stages 1 : !narrow_ring
    // CHECK: wg.roles producers {
    wg.roles producers {
      // CHECK: wg.prefetch %arg0[%arg2, %arg2] box [60, 64]
      wg.prefetch %a[%i, %i] box [60, 64] : !array
      // CHECK: %[[BUFFER:.+]] = wg.acquire %[[OWN]]
      %buffer = wg.acquire %own : !ring
      // CHECK: wg.copy %arg0[%arg2, %arg2] box [52, 64] within %arg2 to %arg2 along 0 into %[[BUFFER]] at 8
      wg.copy %a[%i, %i] box [52, 64] within %i to %i along 0 into %buffer at 8 : !array, !buffer
      // CHECK: wg.publish %[[BUFFER]] : !wg.buffer<tensor<64x64xf16> of 64>
      wg.publish %buffer : !buffer
      %bytes = wg.acquire %raw : !narrow_ring
      wg.copy %b[%i, %i] box [64, 64] into %bytes at 0 : !bytes, !narrow
      wg.publish %bytes : !narrow
    }, {
      %bytes = wg.receive %raw : !narrow_ring -> !narrow
      %buffer = wg.acquire %wide : !ring
      // CHECK: wg.convert %{{.+}} into
      wg.convert %bytes into %buffer : !narrow, !buffer
      %result = wg.receive %own : !ring -> !buffer
      // CHECK: wg.store %{{.+}}, %arg0[%arg2, %arg2] box [64, 64]
      wg.store %result, %a[%i, %i] box [64, 64] : !buffer, !array
    // CHECK: } consumers 2 {
    } consumers 2 {
      // CHECK: %[[MEMBER:.+]] = wg.member
      %member = wg.member
      // CHECK: %[[LHS:.+]] = wg.receive %[[OWN]]
      %lhs = wg.receive %own : !ring -> !buffer
      %rhs = wg.receive %wide : !ring -> !buffer
      // CHECK: %[[HALF:.+]] = wg.slice %{{.+}}[%[[MEMBER]] * 32]
      %half = wg.slice %rhs[%member * 32] : !buffer -> !wg.buffer<tensor<32x64xf16> of 64>
      // CHECK: wg.wait %[[LHS]]
      wg.wait %lhs : !buffer
      // CHECK: %[[TILE:.+]] = wg.read %[[LHS]]
      %tile = wg.read %lhs : !buffer
      // CHECK: wg.take_turn
      wg.take_turn
      // CHECK: %[[FUTURE:.+]] = wg.mma %[[TILE]], %[[HALF]] transposed : {{.*}} -> !wg.future<tensor<64x32xf32>>
      %future = wg.mma %tile, %half transposed : !tile, !wg.buffer<tensor<32x64xf16> of 64> -> !future
      // CHECK: wg.pass_turn
      wg.pass_turn
      // CHECK: wg.await %[[FUTURE]]
      %sums = wg.await %future : !future
      // CHECK: wg.write %[[TILE]] into %[[LHS]]
      wg.write %tile into %lhs : !buffer
      // CHECK: wg.release %[[LHS]]
      wg.release %lhs : !buffer
    }
    gpu.return
  }
}

// CHECK-LABEL: func.func @launches
func.func @launches(%a: !array, %b: !bytes, %i: i32) {
  // CHECK: wg.launch @kernels::@every_op(%arg0, %arg1, %arg2 :
  wg.launch @kernels::@every_op(%a, %b, %i : !array, !bytes, i32)
  // CHECK: threads 384 shared_bytes 1024 : <size of 0 dim 1>, <tensor_map of 0 box [8, 64] swizzle 128>
  wg.launch @kernels::@lowered(%a : !array) {plan = #wg.plan<threads 384 shared_bytes 1024 :
      <size of 0 dim 1>, <tensor_map of 0 box [8, 64] swizzle 128>>}
  return
}
