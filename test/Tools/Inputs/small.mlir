!q = memref<?x?x4x64xf16, strided<[?, ?, ?, 1]>>
!kv = memref<?x?x2x64xf16, strided<[?, ?, ?, 1]>>

func.func @small(%q: !q, %k: !kv, %v: !kv, %start: index, %len: memref<?xi32>, %out: !q) {
  swa.attention #swa.mask<causal, window = 20, sink_tokens = 2>
      ins(%q, %k, %v : !q, !kv, !kv) q_start(%start : index)
      kv_len(%len : memref<?xi32>) outs(%out : !q)
  return
}
