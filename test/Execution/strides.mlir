// Arrays that the copy engine cannot address: any last stride, or an odd one
// elsewhere.

// RUN: %{verify} %s --entry=any_strides --sizes=batch=2,q_len=70,kv_len=200
!any_q = memref<?x?x4x40xf16, strided<[?, ?, ?, ?]>>
!any_kv = memref<?x?x2x40xf16, strided<[?, ?, ?, ?]>>
func.func @any_strides(%q: !any_q, %k: !any_kv, %v: !any_kv, %out: !any_q) {
  swa.attention #swa.mask<causal, window = 50, sink_tokens = 4>
      ins(%q, %k, %v : !any_q, !any_kv, !any_kv) outs(%out : !any_q)
  return
}

// RUN: %{verify} %s --entry=odd_strides
!q = memref<1x70x2x64xbf16>
!odd = memref<1x200x1x64xf8E4M3FN, strided<[13400, 67, 67, 1]>>
func.func @odd_strides(%q: !q, %k: !odd, %v: !odd, %out: !q) {
  swa.attention #swa.mask<causal, window = 50, sink_tokens = 4>
      ins(%q, %k, %v : !q, !odd, !odd) outs(%out : !q)
  return
}
