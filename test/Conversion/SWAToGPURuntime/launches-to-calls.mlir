// RUN: swa-opt %s --swa-outline-launches --swa-lower-to-ptx -o %t
// RUN: swa-opt %t --swa-convert-launches-to-calls \
// RUN:   | FileCheck %s --implicit-check-not=gpu.binary --implicit-check-not=wg.launch
// RUN: FileCheck %s --check-prefix=BEFORE < %t

// BEFORE: wg.launch
// BEFORE: gpu.binary

// CHECK-LABEL: func.func private @f.launch(
// CHECK-DAG: %[[SLOT:.+]] = llvm.mlir.addressof @f.launch.slot
// CHECK-DAG: %[[PTX:.+]] = llvm.mlir.addressof @swa.kernels
// CHECK-DAG: %[[PLAN:.+]] = llvm.mlir.addressof @f.launch.plan
// CHECK: llvm.call @swaRunKernels(%[[SLOT]], %[[PTX]], %[[PLAN]],
// CHECK: llvm.mlir.global internal constant @swa.kernels("{{.*}}.entry swa_f_launch

// RUN: sed 's/swa.signature = "swa/swa.signature = "/' %t \
// RUN:   | not swa-opt --swa-convert-launches-to-calls 2>&1 | FileCheck %s --check-prefix=DAMAGED
// DAMAGED: has a 'swa.signature' that does not fit

// RUN: sed 's/swa.signature/other.name/' %t \
// RUN:   | not swa-opt --swa-convert-launches-to-calls 2>&1 | FileCheck %s --check-prefix=STRAY
// STRAY: 'wg.launch' op is not in a launcher

!x = memref<1x?x1x16xf16>

func.func @f(%x: !x, %y: !x) {
  swa.attention #swa.mask<causal> ins(%x, %x, %x : !x, !x, !x) outs(%y : !x)
  return
}
