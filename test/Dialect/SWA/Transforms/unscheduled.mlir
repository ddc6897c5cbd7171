// RUN: swa-opt %s --swa-tile-attention --verify-diagnostics
// RUN: not swa-opt %s --swa-choose-schedule=target=sm_70 2>&1 | FileCheck %s
// CHECK: chip is 'sm_70'; expected 'sm_80', 'sm_86', 'sm_89', 'sm_90a', 'sm_100', 'sm_120'

!a = memref<?x?x1x64xf16>
func.func @no_schedule(%a: !a, %out: !a) {
  // expected-error @below {{has no complete schedule; expected 'swa-choose-schedule' to have run}}
  swa.attention #swa.mask<causal> ins(%a, %a, %a : !a, !a, !a) outs(%out : !a)
  return
}
