// On a GPU, products of f32 are split into TF32 terms.

!q = memref<?x?x4x40xf32>
!kv = memref<?x?x2x40xf32>
!lse = memref<?x4x?xf32>

// RUN: %{verify} %s --entry=streaming --sizes=batch=1,q_len=233,kv_len=233
func.func @streaming(%q: !q, %k: !kv, %v: !kv, %out: !q,
    %logits: memref<4xf32>, %lse: !lse) {
  swa.attention #swa.mask<causal, window = 100, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv)
      sink_logits(%logits : memref<4xf32>)
      outs(%out : !q) lse(%lse : !lse) {softcap = 30.0}
  return
}

// RUN: swa-run --target=cpu --verify --poison %s --entry=long_rows --sizes=batch=1,q_len=3,kv_len=100000
// RUN: %{verify} %s --entry=long_rows --sizes=batch=1,q_len=3,kv_len=3000
func.func @long_rows(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal>
      ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q)
  return
}

!any = memref<?x?x2x512xf32, strided<[?, ?, ?, ?], offset: ?>>

// RUN: %{verify} %s --entry=any_strides --sizes=batch=1,q_len=70,kv_len=70
func.func @any_strides(%q: !any, %k: !any, %v: !any, %out: !any) {
  swa.attention #swa.mask<causal>
      ins(%q, %k, %v : !any, !any, !any)
      outs(%out : !any)
  return
}
