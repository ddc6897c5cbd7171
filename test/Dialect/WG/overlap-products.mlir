// RUN: swa-opt %s --wg-overlap-products | FileCheck %s

!tile = tensor<64x64xf16>
!buffer = !wg.buffer<!tile of 64>
!sums = tensor<64x64xf32>
!future = !wg.future<!sums>

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @release_makes_room
  // CHECK:      wg.await
  // CHECK-NEXT: wg.release
  // CHECK-NEXT: wg.wait
  // CHECK-NEXT: wg.mma
  gpu.func @release_makes_room() kernel {
    %ring = wg.ring stages 1 : !wg.ring<!tile>
    wg.roles producers {
      %b = wg.acquire %ring : !wg.ring<!tile>
    } consumers 1 {
      %a = wg.receive %ring : !wg.ring<!tile> -> !buffer
      wg.wait %a : !buffer
      %first = wg.mma %a, %a : !buffer, !buffer -> !future
      %s = wg.await %first : !future
      wg.release %a : !buffer
      %b = wg.receive %ring : !wg.ring<!tile> -> !buffer
      wg.wait %b : !buffer
      %second = wg.mma %b, %b, %s : !buffer, !buffer -> !future
      %o = wg.await %second : !future
      wg.release %b : !buffer
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @arithmetic_runs_beside_second_product
  // CHECK:      %[[FIRST:.+]] = wg.mma %arg0, %arg0
  // CHECK-NEXT: %[[SECOND:.+]] = wg.mma %arg1, %arg1
  // CHECK-NEXT: wg.await %[[FIRST]]
  // CHECK-NEXT: wg.release %arg0
  // CHECK-NEXT: math.exp2
  // CHECK-NEXT: wg.wait %arg1
  // CHECK-NEXT: wg.await %[[SECOND]]
  // CHECK-NEXT: wg.release %arg1
  // CHECK-NEXT: arith.mulf
  gpu.func @arithmetic_runs_beside_second_product(%k: !buffer, %v: !buffer) kernel {
    wg.roles producers {} consumers 1 {
      %first = wg.mma %k, %k : !buffer, !buffer -> !future
      %s = wg.await %first : !future
      wg.release %k : !buffer
      %second = wg.mma %v, %v : !buffer, !buffer -> !future
      %o = wg.await %second : !future
      wg.release %v : !buffer
      %p = math.exp2 %s : !sums
      %r = arith.mulf %o, %p : !sums
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @addend_keeps_its_buffer
  // CHECK:      %[[FIRST:.+]] = wg.mma %arg0, %arg0
  // CHECK-NEXT: %[[ADDEND:.+]] = wg.await %[[FIRST]]
  // CHECK-NEXT: %[[SECOND:.+]] = wg.mma %arg1, %arg1, %[[ADDEND]]
  // CHECK-NEXT: wg.await %[[SECOND]]
  // CHECK-NEXT: wg.release %arg0
  gpu.func @addend_keeps_its_buffer(%a: !buffer, %b: !buffer) kernel {
    wg.roles producers {} consumers 1 {
      %first = wg.mma %a, %a : !buffer, !buffer -> !future
      %addend = wg.await %first : !future
      wg.release %a : !buffer
      %second = wg.mma %b, %b, %addend : !buffer, !buffer -> !future
      %s = wg.await %second : !future
      %p = math.exp2 %s : !sums
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @await_stops_at_loop
  // CHECK:      wg.await
  // CHECK-NEXT: scf.for
  gpu.func @await_stops_at_loop(%k: !buffer, %n: i32) kernel {
    wg.roles producers {} consumers 1 {
      %future = wg.mma %k, %k : !buffer, !buffer -> !future
      %s = wg.await %future : !future
      scf.for %i = %n to %n step %n : i32 {}
      %p = math.exp2 %s : !sums
    }
    gpu.return
  }
}
