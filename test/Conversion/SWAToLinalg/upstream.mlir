// Upstream's tools alone can run the decomposed op.

// RUN: swa-opt %s --swa-decompose \
// RUN:   | mlir-opt --one-shot-bufferize --convert-linalg-to-loops --lower-affine --convert-scf-to-cf \
// RUN:       --expand-strided-metadata --convert-to-llvm --reconcile-unrealized-casts \
// RUN:   | mlir-runner --entry-point-result=f32 | FileCheck %s

// Key j is j times a vector whose product with the query is ln 2, so its weight
// is 2^j, and its value is j. The query sees the keys 0, 4 and 5:
// (0 * 1 + 4 * 16 + 5 * 32) / (1 + 16 + 32) = 4.5714286.
// CHECK: 4.57142{{[89]}}e+00

!q = tensor<1x1x1x8xf32>
!kv = tensor<1x6x1x8xf32>

func.func @main() -> f32 {
  %q = arith.constant dense<0.69314718> : !q
  %room = tensor.empty() : !kv
  %kv = linalg.map outs(%room : !kv) (%unused: f32) {
    %j = linalg.index 1 : index
    %0 = arith.index_cast %j : index to i32
    %1 = arith.sitofp %0 : i32 to f32
    linalg.yield %1 : f32
  }
  %out = tensor.empty() : !q
  %0 = swa.attention #swa.mask<causal, window = 2, sink_tokens = 1>
      ins(%q, %kv, %kv : !q, !kv, !kv) outs(%out : !q) {scale = 0.125} -> !q
  %c0 = arith.constant 0 : index
  %1 = tensor.extract %0[%c0, %c0, %c0, %c0] : !q
  return %1 : f32
}
