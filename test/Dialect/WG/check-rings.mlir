// RUN: swa-opt %s --wg-check-rings --verify-diagnostics
// RUN: sed 's/stages 1/stages 2/' %s | swa-opt --wg-check-rings | FileCheck %s
// CHECK: wg.ring stages 2

!ring = !wg.ring<tensor<64x64xf16>>
!buffer = !wg.buffer<tensor<64x64xf16> of 64>

gpu.module @kernels {
  gpu.func @buffer_held_across_steps(%n: i32) kernel {
    // expected-error @below {{has 1 'stages'; expected at least 2, the buffers in use at once}}
    %ring = wg.ring stages 1 : !ring
    wg.roles producers {
      %buffer = wg.acquire %ring : !ring
    } consumers 1 {
      %first = wg.receive %ring : !ring -> !buffer
      %last = scf.for %i = %n to %n step %n iter_args(%old = %first) -> !buffer : i32 {
        %new = wg.receive %ring : !ring -> !buffer
        // expected-note @below {{this wait would never end}}
        wg.wait %new : !buffer
        wg.release %old : !buffer
        scf.yield %new : !buffer
      }
    }
    gpu.return
  }
}
