// RUN: swa-opt %s --swa-decompose | FileCheck %s --implicit-check-not=swa.attention

!q = tensor<1x4x6x8xf16>
!kv = tensor<1x9x2x8xf16>

// Keys are indexed by the query's head, and are not repeated for it.
// CHECK: affine_map<(d0, d1, d2, d3, d4) -> (d0, d3, d1 floordiv 3, d4)>
// CHECK-LABEL: func.func @on_tensors
// CHECK-SAME: %[[OUT:[a-z0-9]+]]: tensor<1x4x6x8xf16>)
// CHECK-NOT: bufferization
// CHECK: math.exp
// CHECK: %[[RESULT:.+]] = linalg.generic {{.*}} outs(%[[OUT]] :
// CHECK: return %[[RESULT]]
func.func @on_tensors(%q: !q, %kv: !kv, %out: !q) -> !q {
  %0 = swa.attention #swa.mask<causal> ins(%q, %kv, %kv : !q, !kv, !kv)
      outs(%out : !q) -> !q
  return %0 : !q
}

!m = memref<1x4x1x8xf32>

// CHECK-LABEL: func.func @on_memrefs
// CHECK-SAME: (%[[X:.+]]: memref<1x4x1x8xf32>, %[[OUT:.+]]: memref<1x4x1x8xf32>)
// CHECK: bufferization.to_tensor %[[X]] restrict :
// CHECK: bufferization.materialize_in_destination %{{.+}} in writable %[[OUT]]
func.func @on_memrefs(%x: !m, %out: !m) {
  swa.attention #swa.mask<> ins(%x, %x, %x : !m, !m, !m) outs(%out : !m)
  return
}
