// RUN: swa-opt %s --wg-advance-copies | FileCheck %s --check-prefixes=CHECK,ONE
// RUN: sed 's/stages 1/stages 2/' %s | swa-opt --wg-advance-copies \
// RUN:   | FileCheck %s --check-prefixes=CHECK,TWO

!a = memref<?x64xf16>
!ring = !wg.ring<tensor<64x64xf16>>
!buffer = !wg.buffer<tensor<64x64xf16> of 64>

gpu.module @kernels {
  // The first copy precedes the loop. The next one waits for the release only if
  // it needs that buffer.
  // CHECK-LABEL: gpu.func @next_step
  // CHECK:      scf.if
  // CHECK:        wg.copy %{{.*}}[%c0_i32, %c0_i32]
  // CHECK:      scf.for %[[ROW:.+]] = %c0_i32 to %[[END:.+]] step
  // ONE:          wg.read
  // ONE:          wg.release
  // CHECK:        %[[NEXT:.+]] = arith.addi %[[ROW]], %c64_i32
  // CHECK:        %[[EXISTS:.+]] = arith.cmpi slt, %[[NEXT]], %[[END]]
  // CHECK:        scf.if %[[EXISTS]]
  // CHECK:          wg.copy %{{.*}}[%[[NEXT]], %c0_i32]
  // TWO:          wg.read
  // TWO:          wg.release
  gpu.func @next_step(%a: !a, %end: i32) kernel {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %ring = wg.ring stages 1 : !ring
    wg.roles consumers 1 {
      scf.for %row = %c0 to %end step %c64 : i32 {
        %empty = wg.acquire %ring : !ring
        wg.copy %a[%row, %c0] box [64, 64] into %empty at 0 : !a, !buffer
        wg.publish %empty : !buffer
        %full = wg.receive %ring : !ring -> !buffer
        wg.wait %full : !buffer
        %tile = wg.read %full : !buffer
        wg.release %full : !buffer
      }
    }
    gpu.return
  }

  // A step cannot know a place that the loop carries to the next one.
  // CHECK-LABEL: gpu.func @carried_place
  // CHECK-NOT:  wg.copy
  // CHECK:      scf.for
  // CHECK-NEXT:   wg.acquire
  // CHECK-NEXT:   wg.copy
  gpu.func @carried_place(%a: !a, %end: i32) kernel {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %ring = wg.ring stages 1 : !ring
    wg.roles consumers 1 {
      %last = scf.for %i = %c0 to %end step %c1 iter_args(%row = %c1) -> i32 : i32 {
        %empty = wg.acquire %ring : !ring
        wg.copy %a[%row, %c0] box [64, 64] into %empty at 0 : !a, !buffer
        wg.publish %empty : !buffer
        %full = wg.receive %ring : !ring -> !buffer
        wg.wait %full : !buffer
        wg.release %full : !buffer
        %next = arith.addi %row, %row : i32
        scf.yield %next : i32
      }
    }
    gpu.return
  }
}
