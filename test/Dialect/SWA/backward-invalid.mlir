// RUN: swa-opt %s --split-input-file --verify-diagnostics

!q = memref<1x4x2x8xf16>
!lse = memref<1x2x4xf32>
!stats = memref<1x4x2x16xbf16>
!k = memref<1x4x2x8xf8E5M2>
func.func @fp8(%q: !q, %lse: !lse, %stats: !stats, %k: !k) {
  // expected-error @below {{'k' holds 'f8E5M2'; for gradients, expected 'f16', as in 'q'}}
  swa.attention_backward #swa.mask<> ins(%q, %k, %k : !q, !k, !k)
      forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%q, %q, %q : !q, !q, !q) row_stats(%stats : !stats)
  return
}

// -----

!q = memref<1x4x2x264xf16>
!lse = memref<1x2x4xf32>
!stats = memref<1x4x2x16xbf16>
func.func @head_size(%q: !q, %lse: !lse, %stats: !stats) {
  // expected-error @below {{'q' has dim 264; for gradients, expected at most 256}}
  swa.attention_backward #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%q, %q, %q : !q, !q, !q) row_stats(%stats : !stats)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!lse = memref<1x2x4xf32>
!stats = memref<1x4x2x16xbf16>
!dq = memref<1x4x2x8xf32>
func.func @gradient_type(%q: !q, %lse: !lse, %stats: !stats, %dq: !dq) {
  // expected-error @below {{'dq' holds 'f32'; expected 'f16'}}
  swa.attention_backward #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%dq, %q, %q : !dq, !q, !q) row_stats(%stats : !stats)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!lse = memref<1x2x4xf32>
!stats = memref<1x4x2x16xbf16>
!dq = memref<1x5x2x8xf16>
func.func @gradient_shape(%q: !q, %lse: !lse, %stats: !stats, %dq: !dq) {
  // expected-error @below {{'dq' has q_len 5; expected 4, as in 'q'}}
  swa.attention_backward #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%dq, %q, %q : !dq, !q, !q) row_stats(%stats : !stats)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!lse = memref<1x2x4xf32>
!stats = memref<1x4x2x8xbf16>
func.func @row_stats(%q: !q, %lse: !lse, %stats: !stats) {
  // expected-error @below {{expected its shape to end in [16]}}
  swa.attention_backward #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%q, %q, %q : !q, !q, !q) row_stats(%stats : !stats)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!lse = memref<1x2x4xf32>
!stats = memref<1x4x2x16xbf16>
!logits = memref<2xf32>
func.func @no_logit_gradient(%q: !q, %lse: !lse, %stats: !stats, %logits: !logits) {
  // expected-error @below {{'d_sink_logits' is missing; expected it exactly when there are sink logits}}
  swa.attention_backward #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      sink_logits(%logits : !logits)
      forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%q, %q, %q : !q, !q, !q) row_stats(%stats : !stats)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!lse = memref<1x2x4xf32>
!stats = memref<1x4x2x16xbf16>
func.func @no_key_sums(%q: !q, %lse: !lse, %stats: !stats) {
  // expected-error @below {{'key_sums' is missing; expected it exactly when there are sink tokens or anchors}}
  swa.attention_backward #swa.mask<sink_tokens = 3> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%q, %q, %q : !q, !q, !q) row_stats(%stats : !stats)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!lse = memref<1x2x4xf32>
!stats = memref<1x4x2x16xbf16>
!sums = memref<1x1x3x4x8xf32>
func.func @idle_key_sums(%q: !q, %lse: !lse, %stats: !stats, %sums: !sums) {
  // expected-error @below {{'key_sums' is given; expected it exactly when}}
  swa.attention_backward #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%q, %q, %q : !q, !q, !q) row_stats(%stats : !stats)
      key_sums(%sums : !sums)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!lse = memref<1x2x4xf32>
!stats = memref<1x4x2x16xbf16>
!sums = memref<1x1x2x4x8xf32>
func.func @few_key_sums(%q: !q, %lse: !lse, %stats: !stats, %sums: !sums) {
  // expected-error @below {{expected its shape to end in [3, 4, 8]}}
  swa.attention_backward #swa.mask<sink_tokens = 3> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%q, %q, %q : !q, !q, !q) row_stats(%stats : !stats)
      key_sums(%sums : !sums)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!lse = memref<1x2x4xf32>
!stats = memref<1x4x2x16xbf16>
!sums = memref<1x0x3x4x8xf32>
func.func @no_chunks(%q: !q, %lse: !lse, %stats: !stats, %sums: !sums) {
  // expected-error @below {{'key_sums' has chunks 0; expected at least 1}}
  swa.attention_backward #swa.mask<sink_tokens = 3> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%q, %q, %q : !q, !q, !q) row_stats(%stats : !stats)
      key_sums(%sums : !sums)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!lse = memref<1x2x4xf32>
!stats = memref<1x4x2x16xbf16>
!sums = memref<1x4x2x8xf32>
!turns = memref<1x2x4xi32>
func.func @few_turns(%q: !q, %lse: !lse, %stats: !stats, %sums: !sums, %turns: !turns) {
  // expected-error @below {{'turns' has q_len 3}}
  swa.attention_backward #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%q, %q, %q : !q, !q, !q) row_stats(%stats : !stats)
      dq_sums(%sums, %turns : !sums, !turns)
  return
}

// -----

!q = memref<4x2x8xf16>
!lse = memref<2x4xf32>
!stats = memref<4x2x16xbf16>
!sums = memref<4x2x8xf32>
!turns = memref<1x2x5xi32>
func.func @packed_sums(%q: !q, %lse: !lse, %stats: !stats, %sums: !sums, %turns: !turns,
                       %cu: memref<2xi32>) {
  // expected-error @below {{'dq_sums' is given; expected none for packed sequences}}
  swa.attention_backward #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      cu_seqlens(%cu, %cu : memref<2xi32>, memref<2xi32>)
      forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%q, %q, %q : !q, !q, !q) row_stats(%stats : !stats)
      dq_sums(%sums, %turns : !sums, !turns)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!lse = memref<1x2x4xf32>
!stats = memref<1x4x2x16xbf16>
!sums = memref<2x1x3x4x8xf32>
func.func @few_band_sums(%q: !q, %lse: !lse, %stats: !stats, %sums: !sums) {
  // expected-error @below {{'band_sums' has kv_len 3}}
  swa.attention_backward #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%q, %q, %q : !q, !q, !q) row_stats(%stats : !stats)
      band_sums(%sums : !sums)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!lse = memref<1x2x4xf32>
!stats = memref<1x4x2x16xbf16>
!sums = memref<0x1x4x4x8xf32>
func.func @no_parts(%q: !q, %lse: !lse, %stats: !stats, %sums: !sums) {
  // expected-error @below {{'band_sums' has parts 0; expected at least 1}}
  swa.attention_backward #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%q, %q, %q : !q, !q, !q) row_stats(%stats : !stats)
      band_sums(%sums : !sums)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!lse = memref<1x2x4xf32>
!stats = memref<1x4x2x16xbf16>
func.func @few_samples(%q: !q, %lse: !lse, %stats: !stats, %samples: memref<2x64xf32>) {
  // expected-error @below {{'samples' is 'memref<2x64xf32>'; expected its shape to end in [128]}}
  swa.attention_backward #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%q, %q, %q : !q, !q, !q) row_stats(%stats : !stats)
      samples(%samples : memref<2x64xf32>)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!lse = memref<1x2x4xf32>
!stats = memref<1x4x2x16xbf16>
func.func @counter_of_any_size(%q: !q, %lse: !lse, %stats: !stats, %counter: memref<?xi32>) {
  // expected-error @below {{must be memref of one i32}}
  swa.attention_backward #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%q, %q, %q : !q, !q, !q) row_stats(%stats : !stats)
      counter(%counter : memref<?xi32>)
  return
}
