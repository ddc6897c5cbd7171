// StreamingLLM attention: each query sees the last 1024 keys and the first 4.
// Arrays are [batch, length, heads, dim], with any strides but the last.

!q = memref<?x?x32x128xbf16, strided<[?, ?, ?, 1]>>
!kv = memref<?x?x8x128xbf16, strided<[?, ?, ?, 1]>>

func.func @streaming(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal, window = 1024, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q)
  return
}
