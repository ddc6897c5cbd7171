// Upstream's tiling cuts attention into smaller ops that mean the same.

// RUN: mlir-opt %s --load-dialect-plugin=%{plugin} \
// RUN:     --transform-preload-library=transform-library-paths=%S/Inputs/tile.mlir \
// RUN:     --transform-interpreter --canonicalize -o %t.tiled
// RUN: FileCheck %s < %t.tiled
// RUN: python3 %S/../Inputs/add_references.py %s < %t.tiled > %t.mlir
// DEFINE: %{verify} = swa-run %t.mlir --target=cpu --verify --sizes=batch=3,q_len=60,kv_len=90

!q = tensor<?x?x4x16xf32>
!kv = tensor<?x?x2x16xf32>
!lse = tensor<?x4x?xf32>
!list = tensor<?xi32>

// RUN: %{verify} --entry=default_start
// CHECK-LABEL: func.func @default_start
// CHECK-COUNT-3: scf.for
// CHECK: swa.attention {{.*}} : tensor<?x?x2x16xf32>, tensor<?x?x1x16xf32>, tensor<?x?x1x16xf32>) q_start(
func.func @default_start(%q: !q, %k: !kv, %v: !kv, %out: !q, %lse: !lse,
    %logits: tensor<4xf32>, %scales: tensor<2xf32>, %ka: !kv, %va: !kv) -> (!q, !lse) {
  %0:2 = swa.attention #swa.mask<causal, window = 20, sink_tokens = 2>
      ins(%q, %k, %v : !q, !kv, !kv) sink_logits(%logits : tensor<4xf32>)
      anchors(%ka, %va : !kv, !kv) k_scale(%scales : tensor<2xf32>)
      outs(%out : !q) lse(%lse : !lse) {every_loop} -> !q, !lse
  return %0#0, %0#1 : !q, !lse
}

// RUN: %{verify} --entry=lengths
// CHECK-LABEL: func.func @lengths
// CHECK-COUNT-3: scf.for
func.func @lengths(%q: !q, %k: !kv, %v: !kv, %out: !q, %len: !list) -> !q {
  %0 = swa.attention #swa.mask<causal> ins(%q, %k, %v : !q, !kv, !kv)
      kv_len(%len : !list) outs(%out : !q) {every_loop} -> !q
  return %0 : !q
}

// RUN: %{verify} --entry=starts
// CHECK-LABEL: func.func @starts
// CHECK-COUNT-3: scf.for
func.func @starts(%q: !q, %k: !kv, %v: !kv, %out: !q, %start: !list, %first: !list) -> !q {
  %0 = swa.attention #swa.mask<causal, chunk = 16> ins(%q, %k, %v : !q, !kv, !kv)
      q_start(%start : !list) kv_first(%first : !list) outs(%out : !q) {every_loop} -> !q
  return %0 : !q
}

!tokens = tensor<?x2x16xf32>

// RUN: %{verify} --entry=packed
// CHECK-LABEL: func.func @packed
// CHECK: scf.for
// CHECK: swa.attention {{.*}} : tensor<?x1x16xf32>,
func.func @packed(%q: !tokens, %k: !tokens, %v: !tokens, %out: !tokens, %cu_q: !list,
    %cu_k: !list) -> !tokens {
  %0 = swa.attention #swa.mask<causal> ins(%q, %k, %v : !tokens, !tokens, !tokens)
      cu_seqlens(%cu_q, %cu_k : !list, !list) outs(%out : !tokens) {first_loop} -> !tokens
  return %0 : !tokens
}
