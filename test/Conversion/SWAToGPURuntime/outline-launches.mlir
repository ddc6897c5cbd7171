// RUN: swa-opt %s --swa-outline-launches --split-input-file --verify-diagnostics | FileCheck %s

!x = memref<1x?x1x64xf16>

// CHECK: func.func private @[[BOTH:one_run.launch]](
// CHECK-SAME: swa.signature
// CHECK: %[[START:.+]] = arith.constant 7
// CHECK: swa.attention {{.*}} q_start(%[[START]] :
// CHECK-NEXT: swa.attention
// CHECK-LABEL: func.func @one_run
// CHECK-SAME: (%[[X:[^:]+]]: {{[^,]+}}, %[[Y:[^:]+]]:
// CHECK: %[[ROOM:.+]] = memref.alloc
// CHECK-NEXT: call @[[BOTH]](%[[X]], %[[Y]], %[[ROOM]])
// CHECK-NEXT: return
func.func @one_run(%x: !x, %y: !x, %n: index) {
  %c7 = arith.constant 7 : index
  swa.attention #swa.mask<causal> ins(%x, %x, %x : !x, !x, !x)
      q_start(%c7 : index) outs(%y : !x)
  %room = memref.alloc(%n) : !x
  swa.attention #swa.mask<causal> ins(%y, %y, %y : !x, !x, !x) outs(%room : !x)
  return
}

// -----

!x = memref<1x?x1x64xf16>

// CHECK-LABEL: func.func @equal_runs_share_a_launcher
// CHECK-NEXT: call @[[SHARED:[^(]+]](
// CHECK-NEXT: linalg.copy
// CHECK-NEXT: call @[[SHARED]](
// CHECK-NEXT: scf.if
// CHECK-NEXT: call @[[SHARED]]_0(
func.func @equal_runs_share_a_launcher(%x: !x, %y: !x, %c: i1) {
  swa.attention #swa.mask<causal> ins(%x, %x, %x : !x, !x, !x) outs(%y : !x)
  linalg.copy ins(%x : !x) outs(%y : !x)
  swa.attention #swa.mask<causal> ins(%y, %y, %y : !x, !x, !x) outs(%x : !x)
  scf.if %c {
    swa.attention #swa.mask<causal, window = 3> ins(%x, %x, %x : !x, !x, !x) outs(%y : !x)
  }
  return
}

// -----

!x = tensor<1x?x1x64xf16>

func.func @tensors(%x: !x) -> !x {
  // expected-error @+1 {{works on tensors; expected it to be bufferized}}
  %0 = swa.attention #swa.mask<causal> ins(%x, %x, %x : !x, !x, !x) outs(%x : !x) -> !x
  return %0 : !x
}
