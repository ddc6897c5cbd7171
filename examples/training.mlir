// A training step of the streaming example: the forward pass, then the
// gradients of q, k and v.

!q = memref<?x?x32x128xbf16>
!kv = memref<?x?x8x128xbf16>
!lse = memref<?x32x?xf32>
!stats = memref<?x?x32x16xbf16>
!sums = memref<?x?x4x16x128xf32>

func.func @training(%q: !q, %k: !kv, %v: !kv, %out: !q, %lse: !lse, %d_out: !q,
    %dq: !q, %dk: !kv, %dv: !kv, %stats: !stats, %sums: !sums) {
  swa.attention #swa.mask<causal, window = 1024, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q) lse(%lse : !lse)
  swa.attention_backward #swa.mask<causal, window = 1024, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) forward(%out, %lse : !q, !lse)
      d_out(%d_out : !q) outs(%dq, %dk, %dv : !q, !kv, !kv)
      row_stats(%stats : !stats) key_sums(%sums : !sums)
  return
}
