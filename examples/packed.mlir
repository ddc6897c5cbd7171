// A training step on packed sequences of any lengths, with one KV head. `counter`
// lets blocks take work as they come free, and `band_sums` lets several share a key.

!q = memref<?x8x128xbf16>
!kv = memref<?x1x128xbf16>
!offsets = memref<?xi32>
!lse = memref<8x?xf32>
!stats = memref<?x8x16xbf16>
!sums = memref<?x?x2x128xf32>
!counter = memref<1xi32>

func.func @packed(%q: !q, %k: !kv, %v: !kv, %offsets: !offsets, %out: !q, %lse: !lse,
    %d_out: !q, %dq: !q, %dk: !kv, %dv: !kv, %stats: !stats, %sums: !sums,
    %counter: !counter) {
  swa.attention #swa.mask<causal, window = 1024> ins(%q, %k, %v : !q, !kv, !kv)
      cu_seqlens(%offsets, %offsets : !offsets, !offsets)
      outs(%out : !q) lse(%lse : !lse) counter(%counter : !counter)
  swa.attention_backward #swa.mask<causal, window = 1024> ins(%q, %k, %v : !q, !kv, !kv)
      cu_seqlens(%offsets, %offsets : !offsets, !offsets)
      forward(%out, %lse : !q, !lse) d_out(%d_out : !q)
      outs(%dq, %dk, %dv : !q, !kv, !kv) row_stats(%stats : !stats)
      band_sums(%sums : !sums) counter(%counter : !counter)
  return
}
