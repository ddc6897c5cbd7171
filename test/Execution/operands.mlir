// The optional operands and attributes.

!q = memref<?x?x4x64xbf16>
!kv = memref<?x?x2x64xbf16>
!lse = memref<?x4x?xf32>
!list = memref<?xi32>

// RUN: %{verify} %s --entry=ragged_batch --sizes=batch=3,q_len=70,kv_len=190
func.func @ragged_batch(%q: !q, %k: !kv, %v: !kv, %out: !q,
    %start: !list, %len: memref<?xi64>, %first: !list) {
  swa.attention #swa.mask<causal, window = 50, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv)
      q_start(%start : !list) kv_len(%len : memref<?xi64>)
      kv_first(%first : !list)
      outs(%out : !q)
  return
}

// The first rows see no key.
// RUN: %{verify} %s --entry=sink_logits --sizes=batch=1,q_len=90,kv_len=90 --set=q_start=-20
func.func @sink_logits(%q: !q, %k: !kv, %v: !kv, %out: !q,
    %start: index, %logits: memref<4xf32>, %lse: !lse) {
  swa.attention #swa.mask<causal, window = 32>
      ins(%q, %k, %v : !q, !kv, !kv)
      q_start(%start : index) sink_logits(%logits : memref<4xf32>)
      outs(%out : !q) lse(%lse : !lse)
  return
}

// RUN: %{verify} %s --entry=anchors --sizes=batch=2,q_len=80,kv_len=80,anchors=75
func.func @anchors(%q: !q, %k: !kv, %v: !kv, %out: !q,
    %ka: !kv, %va: !kv) {
  swa.attention #swa.mask<causal, window = 32>
      ins(%q, %k, %v : !q, !kv, !kv)
      anchors(%ka, %va : !kv, !kv)
      outs(%out : !q)
  return
}

// RUN: %{verify} %s --entry=softcap --sizes=batch=1,q_len=100,kv_len=100 --gain=4
func.func @softcap(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal>
      ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q) {softcap = 5.0}
  return
}

// RUN: %{verify} %s --entry=negative_scale --sizes=batch=1,q_len=100,kv_len=100
func.func @negative_scale(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal>
      ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q) {scale = -0.3}
  return
}

// RUN: %{verify} %s --entry=zero_scale --sizes=batch=1,q_len=100,kv_len=100
func.func @zero_scale(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal>
      ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q) {scale = 0.0}
  return
}

// RUN: %{verify} %s --entry=large_scores --sizes=batch=1,q_len=100,kv_len=100 --gain=100
func.func @large_scores(%q: !q, %k: !kv, %v: !kv, %out: !q,
    %lse: !lse) {
  swa.attention #swa.mask<causal>
      ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q) lse(%lse : !lse)
  return
}

!tokens = memref<?x4x64xbf16>
!keys = memref<?x2x64xbf16>

// RUN: %{verify} %s --entry=packed --sizes=batch=3,q_len=200,kv_len=310
func.func @packed(%q: !tokens, %k: !keys, %v: !keys, %out: !tokens,
    %cu_q: !list, %cu_k: !list, %lse: memref<4x?xf32>) {
  swa.attention #swa.mask<causal, window = 40, sink_tokens = 2>
      ins(%q, %k, %v : !tokens, !keys, !keys)
      cu_seqlens(%cu_q, %cu_k : !list, !list)
      outs(%out : !tokens) lse(%lse : memref<4x?xf32>)
  return
}

// The last rows are in no sequence, and the second sequence has no queries.
// RUN: %{verify} %s --entry=packed_anchors --sizes=batch=3,q_len=100,kv_len=150 --set=cu_seqlens_q=9,20,20,93
func.func @packed_anchors(%q: !tokens, %k: !keys, %v: !keys, %out: !tokens,
    %cu_q: !list, %cu_k: !list, %first: !list, %ka: !kv, %va: !kv) {
  swa.attention #swa.mask<causal, window = 30>
      ins(%q, %k, %v : !tokens, !keys, !keys) kv_first(%first : !list)
      cu_seqlens(%cu_q, %cu_k : !list, !list) anchors(%ka, %va : !kv, !kv)
      outs(%out : !tokens)
  return
}
