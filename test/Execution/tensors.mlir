// A function on tensors runs like one on row-major memrefs.

// RUN: %{verify} %s --entry=whole --sizes=batch=2,q_len=90,kv_len=130

!q = tensor<?x?x4x64xbf16>
!kv = tensor<?x?x2x64xbf16>

func.func @whole(%q: !q, %k: !kv, %v: !kv, %out: !q) -> !q {
  %0 = swa.attention #swa.mask<causal, window = 40, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q) -> !q
  return %0 : !q
}

// Attention may sit among other ops. Negating both the queries and the keys
// changes nothing, and neither does attending to the own key alone.
// RUN: %{verify} %s --entry=among_others --sizes=batch=2,q_len=90,kv_len=130
func.func @among_others(%q: !q, %k: !kv, %v: !kv, %out: !q) -> !q
    attributes {swa.reference = @whole} {
  %0 = linalg.negf ins(%q : !q) outs(%out : !q) -> !q
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %batch = tensor.dim %k, %c0 : !kv
  %keys = tensor.dim %k, %c1 : !kv
  %room = tensor.empty(%batch, %keys) : !kv
  %1 = linalg.negf ins(%k : !kv) outs(%room : !kv) -> !kv
  %2 = swa.attention #swa.mask<causal, window = 40, sink_tokens = 4>
      ins(%0, %1, %v : !q, !kv, !kv) outs(%0 : !q) -> !q
  %3 = swa.attention #swa.mask<causal, window = 1>
      ins(%2, %2, %2 : !q, !q, !q) outs(%out : !q) -> !q
  return %3 : !q
}
