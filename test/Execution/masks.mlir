// Every kind of mask, at lengths that are ragged, tiny and unequal.

!q = memref<?x?x4x64xbf16>
!kv = memref<?x?x2x64xbf16>
!lse = memref<?x4x?xf32>

// RUN: %{verify} %s --entry=streaming --sizes=batch=2,q_len=333,kv_len=333
// RUN: %{verify} %s --entry=streaming --sizes=batch=1,q_len=1,kv_len=700
// RUN: %{verify} %s --entry=streaming --sizes=batch=1,q_len=65,kv_len=63
// RUN: %{verify} %s --entry=streaming --sizes=batch=1,q_len=5,kv_len=0
func.func @streaming(%q: !q, %k: !kv, %v: !kv, %out: !q,
    %lse: !lse) {
  swa.attention #swa.mask<causal, window = 100, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q) lse(%lse : !lse)
  return
}

// RUN: %{verify} %s --entry=causal --sizes=batch=1,q_len=150,kv_len=290
func.func @causal(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal>
      ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q)
  return
}

// RUN: %{verify} %s --entry=everything --sizes=batch=1,q_len=70,kv_len=131
func.func @everything(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<>
      ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q)
  return
}

// RUN: %{verify} %s --entry=own_key --sizes=batch=1,q_len=65,kv_len=65
func.func @own_key(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal, window = 1>
      ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q)
  return
}

// RUN: %{verify} %s --entry=two_sided --sizes=batch=1,q_len=200,kv_len=200
func.func @two_sided(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<window = 33, lookahead = 70, sink_tokens = 3>
      ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q)
  return
}

// RUN: %{verify} %s --entry=chunks --sizes=batch=1,q_len=210,kv_len=250
func.func @chunks(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal, chunk = 48>
      ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q)
  return
}

// RUN: %{verify} %s --entry=per_head --sizes=batch=1,q_len=300,kv_len=420
func.func @per_head(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal, window = [40, none], sink_tokens = [150, 0]>
      ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q)
  return
}
