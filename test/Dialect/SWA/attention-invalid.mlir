// RUN: swa-opt %s --split-input-file --verify-diagnostics

!q = memref<1x4x2x8xf64>
func.func @query_type(%q: !q) {
  // expected-error @below {{'q' holds 'f64'; expected 'f16', 'bf16' or 'f32'}}
  swa.attention #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!k = memref<1x4x2x8xbf16>
func.func @key_type(%q: !q, %k: !k) {
  // expected-error @below {{'k' holds 'bf16'; expected 'f16'}}
  swa.attention #swa.mask<> ins(%q, %k, %k : !q, !k, !k)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x8xf32>
!k = memref<1x4x2x8xf8E5M2>
func.func @fp8_under_f32(%q: !q, %k: !k) {
  // expected-error @below {{'k' holds 'f8E5M2'; expected 'f32'}}
  swa.attention #swa.mask<> ins(%q, %k, %k : !q, !k, !k)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!k = memref<1x4x2x8xf8E5M2>
!v = memref<1x4x2x8xf16>
func.func @value_type(%q: !q, %k: !k, %v: !v) {
  // expected-error @below {{'v' holds 'f16'; expected 'f8E5M2'}}
  swa.attention #swa.mask<> ins(%q, %k, %v : !q, !k, !v)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!o = memref<1x4x2x8xf32>
func.func @out_type(%q: !q, %o: !o) {
  // expected-error @below {{'out' holds 'f32'; expected 'f16'}}
  swa.attention #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      outs(%o : !o)
  return
}

// -----

!q = memref<1x4x2x8xf16>
func.func @lse_type(%q: !q, %l: memref<1x2x4xf16>) {
  // expected-error @below {{'lse' holds 'f16'; expected 'f32'}}
  swa.attention #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      outs(%q : !q) lse(%l : memref<1x2x4xf16>)
  return
}

// -----

!q = memref<4x2x8xf16>
func.func @rank(%q: !q) {
  // expected-error @below {{'q' has rank 3; expected 4}}
  swa.attention #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x8xf16>
func.func @packed_rank(%q: !q, %c: memref<2xi32>) {
  // expected-error @below {{'q' has rank 4; expected 3}}
  swa.attention #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      cu_seqlens(%c, %c : memref<2xi32>, memref<2xi32>) outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!k = tensor<1x4x2x8xf16>
func.func @mixed_kinds(%q: !q, %k: !k) {
  // expected-error @below {{mixes tensors and memrefs; expected one kind}}
  swa.attention #swa.mask<> ins(%q, %k, %k : !q, !k, !k)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!k = memref<1x4x2x8xf16, affine_map<(a, b, c, d) -> (a, b mod 2, c, d)>>
func.func @not_strided(%q: !q, %k: !k) {
  // expected-error @below {{expected a strided layout}}
  swa.attention #swa.mask<> ins(%q, %k, %k : !q, !k, !k)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x4x?x8xf16>
func.func @dynamic_heads(%q: !q) {
  // expected-error @below {{'q' has q_heads '?'; expected a static size}}
  swa.attention #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x?xf16>
func.func @dynamic_head_size(%q: !q) {
  // expected-error @below {{'q' has dim '?'; expected a static size}}
  swa.attention #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x268435457x2x8xf16>
func.func @too_long(%q: !q) {
  // expected-error @below {{'q' has q_len 268435457; expected 0 to 268435456}}
  swa.attention #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!k = memref<2x4x2x8xf16>
func.func @batches_differ(%q: !q, %k: !k) {
  // expected-error @below {{'k' has batch 2; expected 1, as in 'q'}}
  swa.attention #swa.mask<> ins(%q, %k, %k : !q, !k, !k)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!v = memref<1x5x2x8xf16>
func.func @lengths_differ(%q: !q, %v: !v) {
  // expected-error @below {{'v' has kv_len 5; expected 4, as in 'k'}}
  swa.attention #swa.mask<> ins(%q, %q, %v : !q, !q, !v)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x8xf16>
func.func @sink_logits_count(%q: !q, %s: memref<3xf32>) {
  // expected-error @below {{'sink_logits' has q_heads 3; expected 2, as in 'q'}}
  swa.attention #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      sink_logits(%s : memref<3xf32>) outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x12xf16>
func.func @ragged_head_size(%q: !q) {
  // expected-error @below {{'q' has dim 12; expected a multiple of 8 from 8 to 512}}
  swa.attention #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x520xf16>
func.func @large_head_size(%q: !q) {
  // expected-error @below {{'q' has dim 520; expected a multiple of 8 from 8 to 512}}
  swa.attention #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x4x0x8xf16>
func.func @no_heads(%q: !q) {
  // expected-error @below {{'q' has 0 heads; expected at least 1}}
  swa.attention #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x8xf16>
!k = memref<1x4x3x8xf16>
func.func @group(%q: !q, %k: !k) {
  // expected-error @below {{'k' has 3 heads; expected a divisor of the 2 heads of 'q'}}
  swa.attention #swa.mask<> ins(%q, %k, %k : !q, !k, !k)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x8xf16>
func.func @windows_per_head(%q: !q) {
  // expected-error @below {{'window' has 3 entries; expected 1, or one for each of the 2 KV heads}}
  swa.attention #swa.mask<window = [1, 2, 3]> ins(%q, %q, %q : !q, !q, !q)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x8xf16>
func.func @scales_per_head(%q: !q, %s: memref<?xf32>) {
  // expected-error @below {{'k_scale' has '?' entries; expected 1, or one for each of the 2 KV heads}}
  swa.attention #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      k_scale(%s : memref<?xf32>) outs(%q : !q)
  return
}

// -----

!q = memref<1x4x2x8xf16>
func.func @scale(%q: !q) {
  // expected-error @below {{expected a number that is finite in f32}}
  swa.attention #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      outs(%q : !q) {scale = 1.0e39}
  return
}

// -----

!q = memref<1x4x2x8xf16>
func.func @softcap(%q: !q) {
  // expected-error @below {{expected a positive number in f32's range}}
  swa.attention #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      outs(%q : !q) {softcap = 0.0}
  return
}

// -----

!q = memref<1x4x2x8xf16>
func.func @one_cu_seqlens(%q: !q, %x: memref<2xi32>) {
  // expected-error @below {{takes both 'cu_seqlens' operands or neither}}
  "swa.attention"(%q, %q, %q, %x, %q) <{mask = #swa.mask<>,
      operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0>}>
      : (!q, !q, !q, memref<2xi32>, !q) -> ()
  return
}

// -----

!q = memref<1x4x2x8xf16>
func.func @one_anchor(%q: !q, %x: !q) {
  // expected-error @below {{takes both 'anchors' operands or neither}}
  "swa.attention"(%q, %q, %q, %x, %q) <{mask = #swa.mask<>,
      operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0>}>
      : (!q, !q, !q, !q, !q) -> ()
  return
}

// -----

!a = memref<?x?x2x64xf16>
func.func @dynamic_segments(%a: !a, %p: memref<?x?x?x2x72xf32>) {
  // expected-error @+1 {{expected a static number of segments, at least 1}}
  swa.attention #swa.mask<> ins(%a, %a, %a : !a, !a, !a) outs(%a : !a)
      partials(%p : memref<?x?x?x2x72xf32>)
  return
}

// -----

!a = memref<?x2x64xf16>
!offsets = memref<?xi32>
func.func @packed_segments(%a: !a, %o: !offsets, %p: memref<?x?x4x2x72xf32>) {
  // expected-error @+1 {{'partials' has rank 5; expected 4}}
  swa.attention #swa.mask<> ins(%a, %a, %a : !a, !a, !a)
      cu_seqlens(%o, %o : !offsets, !offsets) outs(%a : !a)
      partials(%p : memref<?x?x4x2x72xf32>)
  return
}
