// RUN: not mlir-opt %s --split-input-file --load-dialect-plugin=%{plugin} \
// RUN:     --transform-preload-library=transform-library-paths=%S/Inputs/tile.mlir \
// RUN:     --transform-interpreter 2>&1 | FileCheck %s

!t = tensor<4x48x2x8xf32>

// CHECK: error: 'swa.attention' op cannot be cut into these tiles of heads
func.func @heads_differ(%x: !t) -> !t {
  %0 = swa.attention #swa.mask<window = [4, 8]> ins(%x, %x, %x : !t, !t, !t)
      outs(%x : !t) {every_loop} -> !t
  return %0 : !t
}

// -----

!m = memref<4x48x2x8xf32>

// CHECK: error: 'swa.attention' op is on memrefs; expected tensors for tiling
func.func @memrefs(%x: !m) {
  swa.attention #swa.mask<> ins(%x, %x, %x : !m, !m, !m) outs(%x : !m) {every_loop}
  return
}
