// Gradients against the float64 reference. `--poison` puts NaN in every key
// that no row sees, and the outputs start as NaN.

// DEFINE: %{run} = %{verify} %s --sizes=batch=2
// RUN: %{run} --entry=streaming --sizes=q_len=300,kv_len=450,chunks=2
// More chunks than tiles, and rows before the first key.
// RUN: %{run} --entry=streaming --sizes=q_len=70,kv_len=3,chunks=9
// RUN: %{run} --entry=streaming --sizes=q_len=20,kv_len=300 --chip=sm_86
// RUN: %{run} --entry=streaming --sizes=q_len=0,kv_len=70
// RUN: %{run} --entry=packed --set=cu_seqlens_q=3,130,195 \
// RUN:   --set=cu_seqlens_k=70,140,270 --sizes=q_len=200,kv_len=300
// RUN: %{run} --entry=sliding --sizes=q_len=300,kv_len=450
// RUN: %{run} --entry=sliding --sizes=q_len=0,kv_len=221
// RUN: %{run} --entry=ordered --sizes=q_len=300,kv_len=450
// RUN: %{run} --entry=ordered --sizes=q_len=0,kv_len=221
// RUN: %{run} --entry=wide_heads --sizes=q_len=100,kv_len=170
// RUN: %{run} --entry=wide_heads --sizes=q_len=100,kv_len=170 --chip=sm_86

// A schedule never changes the result beyond rounding.
// RUN: %{run} --entry=streaming --sizes=q_len=150 \
// RUN:   --schedule=dk:team=2,stagger=true,query_tile=32,heads=1 \
// RUN:   --schedule=dk:team=3,stagger=false,value_tile=64 \
// RUN:   --schedule=dq:team=2,key_tile=32,edge_tile=32,overlap=true

// RUN: not swa-run %s --target=cpu --entry=streaming --sizes=chunks=0 2>&1 \
// RUN:   | FileCheck %s --check-prefix=CHUNKS
// CHUNKS: 'key_sums' has chunks 0; expected 1 to

// The reference can tell: here the backward pass has one key too few.
// RUN: not swa-run %s --target=cpu --verify --entry=narrow --reference=streaming \
// RUN:   | FileCheck %s
// CHECK: dq: {{.*}} (exceeded
// CHECK: dk: {{.*}} (exceeded
// CHECK: dv: {{.*}} (exceeded

!q = memref<?x?x4x64xbf16>
!kv = memref<?x?x2x64xbf16>
!lse = memref<?x4x?xf32>
!stats = memref<?x?x4x16xbf16>
!sums = memref<?x?x4x4x64xf32>

func.func @streaming(%q: !q, %k: !kv, %v: !kv, %out: !q, %lse: !lse, %d_out: !q,
    %dq: !q, %dk: !kv, %dv: !kv, %stats: !stats, %sums: !sums) {
  swa.attention #swa.mask<causal, window = 150, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q) lse(%lse : !lse)
  swa.attention_backward #swa.mask<causal, window = 150, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) forward(%out, %lse : !q, !lse)
      d_out(%d_out : !q) outs(%dq, %dk, %dv : !q, !kv, !kv)
      row_stats(%stats : !stats) key_sums(%sums : !sums)
  return
}

func.func @sliding(%q: !q, %k: !kv, %v: !kv, %out: !q, %lse: !lse, %d_out: !q,
    %dq: !q, %dk: !kv, %dv: !kv, %stats: !stats, %samples: memref<4x128xf32>) {
  swa.attention #swa.mask<window = 7, lookahead = 64>
      ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q) lse(%lse : !lse)
  swa.attention_backward #swa.mask<window = 7, lookahead = 64>
      ins(%q, %k, %v : !q, !kv, !kv) forward(%out, %lse : !q, !lse)
      d_out(%d_out : !q) outs(%dq, %dk, %dv : !q, !kv, !kv)
      row_stats(%stats : !stats) samples(%samples : memref<4x128xf32>)
  return
}

!dq_sums = memref<?x?x4x64xf32>
!turns = memref<?x4x?xi32>

func.func @ordered(%q: !q, %k: !kv, %v: !kv, %out: !q, %lse: !lse, %d_out: !q,
    %dq: !q, %dk: !kv, %dv: !kv, %stats: !stats, %dq_sums: !dq_sums,
    %turns: !turns, %samples: memref<4x128xf32>) {
  swa.attention #swa.mask<causal>
      ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q) lse(%lse : !lse)
  swa.attention_backward #swa.mask<causal>
      ins(%q, %k, %v : !q, !kv, !kv) forward(%out, %lse : !q, !lse)
      d_out(%d_out : !q) outs(%dq, %dk, %dv : !q, !kv, !kv)
      row_stats(%stats : !stats) dq_sums(%dq_sums, %turns : !dq_sums, !turns)
      samples(%samples : memref<4x128xf32>)
  return
}

func.func @narrow(%q: !q, %k: !kv, %v: !kv, %out: !q, %lse: !lse, %d_out: !q,
    %dq: !q, %dk: !kv, %dv: !kv, %stats: !stats, %sums: !sums) {
  swa.attention #swa.mask<causal, window = 150, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q) lse(%lse : !lse)
  swa.attention_backward #swa.mask<causal, window = 149, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) forward(%out, %lse : !q, !lse)
      d_out(%d_out : !q) outs(%dq, %dk, %dv : !q, !kv, !kv)
      row_stats(%stats : !stats) key_sums(%sums : !sums)
  return
}

!packed_q = memref<?x6x72xf16>
!packed_kv = memref<?x2x72xf16>
!packed_lse = memref<6x?xf32>
!packed_stats = memref<?x6x16xbf16>
!packed_sums = memref<?x?x?x4x72xf32>
!offsets = memref<?xi32>
!logits = memref<6xf32>
!anchors = memref<?x?x2x72xf16>

func.func @packed(%q: !packed_q, %k: !packed_kv, %v: !packed_kv,
    %out: !packed_q, %lse: !packed_lse, %d_out: !packed_q, %dq: !packed_q,
    %dk: !packed_kv, %dv: !packed_kv, %stats: !packed_stats,
    %sums: !packed_sums, %cu_q: !offsets, %cu_k: !offsets, %logits: !logits,
    %d_logits: !logits, %ka: !anchors, %va: !anchors, %dka: !anchors,
    %dva: !anchors, %d_lse: !packed_lse, %logit_sums: memref<6x128xf32>) {
  swa.attention #swa.mask<window = [40, none], lookahead = 9, sink_tokens = [70, 0]>
      ins(%q, %k, %v : !packed_q, !packed_kv, !packed_kv)
      cu_seqlens(%cu_q, %cu_k : !offsets, !offsets)
      sink_logits(%logits : !logits) anchors(%ka, %va : !anchors, !anchors)
      outs(%out : !packed_q) lse(%lse : !packed_lse)
  swa.attention_backward #swa.mask<window = [40, none], lookahead = 9, sink_tokens = [70, 0]>
      ins(%q, %k, %v : !packed_q, !packed_kv, !packed_kv)
      cu_seqlens(%cu_q, %cu_k : !offsets, !offsets)
      sink_logits(%logits : !logits) anchors(%ka, %va : !anchors, !anchors)
      forward(%out, %lse : !packed_q, !packed_lse) d_out(%d_out : !packed_q)
      d_lse(%d_lse : !packed_lse)
      outs(%dq, %dk, %dv : !packed_q, !packed_kv, !packed_kv)
      d_sink_logits(%d_logits : !logits)
      d_anchors(%dka, %dva : !anchors, !anchors)
      row_stats(%stats : !packed_stats) key_sums(%sums : !packed_sums)
      logit_sums(%logit_sums : memref<6x128xf32>)
  return
}

!wide_q = memref<?x?x2x256xbf16>
!wide_kv = memref<?x?x1x256xbf16>
!wide_lse = memref<?x2x?xf32>
!wide_stats = memref<?x?x2x16xbf16>
!wide_sums = memref<?x?x2x2x256xf32>

func.func @wide_heads(%q: !wide_q, %k: !wide_kv, %v: !wide_kv, %out: !wide_q,
    %lse: !wide_lse, %d_out: !wide_q, %dq: !wide_q, %dk: !wide_kv,
    %dv: !wide_kv, %stats: !wide_stats, %sums: !wide_sums) {
  swa.attention #swa.mask<causal, chunk = 48, sink_tokens = 2>
      ins(%q, %k, %v : !wide_q, !wide_kv, !wide_kv) outs(%out : !wide_q)
      lse(%lse : !wide_lse) {softcap = 5.0}
  swa.attention_backward #swa.mask<causal, chunk = 48, sink_tokens = 2>
      ins(%q, %k, %v : !wide_q, !wide_kv, !wide_kv)
      forward(%out, %lse : !wide_q, !wide_lse) d_out(%d_out : !wide_q)
      outs(%dq, %dk, %dv : !wide_q, !wide_kv, !wide_kv)
      row_stats(%stats : !wide_stats) key_sums(%sums : !wide_sums)
      {softcap = 5.0}
  return
}
