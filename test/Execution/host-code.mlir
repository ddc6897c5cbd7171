// Attention among other ops, on every target.

// RUN: %{verify} %{examples}/layer.mlir
// RUN: %{agree} out %S/Inputs/qkv.mlir

!x = memref<2x70x2x64xf16>
!one = memref<1x70x2x64xf16, strided<[8960, 128, 64, 1], offset: ?>>
!half = memref<2x70x1x64xf16, strided<[8960, 128, 64, 1], offset: ?>>

// The host loops, takes views, computes a position, calls a function, and works
// on what the kernels wrote.
// RUN: %{agree} arg1 %s --entry=loop
func.func private @attend(%x: !one, %out: !one, %start: index) {
  swa.attention #swa.mask<causal, window = 20> ins(%x, %x, %x : !one, !one, !one)
      q_start(%start : index) outs(%out : !one)
  return
}

func.func @loop(%x: !x, %out: !x) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  scf.for %b = %c0 to %c2 step %c1 {
    %from = memref.subview %x[%b, 0, 0, 0] [1, 70, 2, 64] [1, 1, 1, 1] : !x to !one
    %to = memref.subview %out[%b, 0, 0, 0] [1, 70, 2, 64] [1, 1, 1, 1] : !x to !one
    %start = arith.muli %b, %c2 : index
    func.call @attend(%from, %to, %start) : (!one, !one, index) -> ()
  }
  linalg.erf ins(%out : !x) outs(%out : !x)
  return
}

// Two interleaved views of one array. The second kernel reads what the first
// wrote, and neither result may overwrite the other on its way back.
// RUN: %{agree} arg1 %s --entry=interleaved --set=arg2=1
func.func @interleaved(%x: !x, %out: !x, %head: index) {
  %c1 = arith.constant 1 : index
  %other = arith.subi %c1, %head : index
  %in = memref.subview %x[0, 0, %head, 0] [2, 70, 1, 64] [1, 1, 1, 1] : !x to !half
  %first = memref.subview %out[0, 0, %head, 0] [2, 70, 1, 64] [1, 1, 1, 1] : !x to !half
  %second = memref.subview %out[0, 0, %other, 0] [2, 70, 1, 64] [1, 1, 1, 1] : !x to !half
  swa.attention #swa.mask<causal, window = 20>
      ins(%in, %in, %in : !half, !half, !half) outs(%first : !half)
  swa.attention #swa.mask<causal, window = 20>
      ins(%in, %in, %first : !half, !half, !half) outs(%second : !half)
  return
}

// Sizes that the host computes are checked at the launch.
// RUN: not swa-run %s --target=sim --entry=short 2>&1 | FileCheck %s
// CHECK: error: 'out' has q_len 3; expected 70, as in 'q'
!any = memref<2x?x2x64xf16>
func.func @short(%x: !x, %n: index) {
  %c3 = arith.constant 3 : index
  %rows = arith.addi %n, %c3 : index
  %out = memref.alloc(%rows) : !any
  swa.attention #swa.mask<causal> ins(%x, %x, %x : !x, !x, !x) outs(%out : !any)
  memref.dealloc %out : !any
  return
}

// RUN: not swa-compile %{examples}/layer.mlir --emit=artifact 2>&1 | FileCheck %s --check-prefix=ARTIFACT
// ARTIFACT: needs host code, which an artifact does not hold
