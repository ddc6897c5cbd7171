// The cost models estimate what the lowering allocates. These ops come close to
// a limit of the chip, and their chosen schedules must stay within it.
// RUN: swa-opt %s --split-input-file --swa-lower-to-threads | FileCheck %s

// Three members have registers for these sums, but not for their product.
// The keys are also the values, which takes a buffer more.
// CHECK-LABEL: func.func @widest_product
// CHECK: wg.launch
!q = memref<?x?x6x200xbf16>
!kv = memref<?x?x1x200xbf16>
!lse = memref<?x6x?xf32>
!stats = memref<?x?x6x16xbf16>
func.func @widest_product(%q: !q, %kv: !kv, %lse: !lse, %dq: !q, %dk: !kv,
    %dv: !kv, %stats: !stats) {
  swa.attention_backward #swa.mask<causal, window = 64>
      ins(%q, %kv, %kv : !q, !kv, !kv) forward(%q, %lse : !q, !lse)
      d_out(%q : !q) outs(%dq, %dk, %dv : !q, !kv, !kv)
      row_stats(%stats : !stats)
  return
}

// -----

// A team of one has a stage of statistics for each stage of keys.
// CHECK-LABEL: func.func @deep_statistics
// CHECK: wg.launch
!q = memref<?x?x8x168xbf16>
!kv = memref<?x?x2x168xbf16>
!lse = memref<?x8x?xf32>
!stats = memref<?x?x8x16xbf16>
func.func @deep_statistics(%q: !q, %kv: !kv, %lse: !lse, %dq: !q, %dk: !kv,
    %dv: !kv, %stats: !stats) {
  swa.attention_backward #swa.mask<causal, window = 7>
      ins(%q, %kv, %kv : !q, !kv, !kv) forward(%q, %lse : !q, !lse)
      d_out(%q : !q) outs(%dq, %dk, %dv : !q, !kv, !kv)
      row_stats(%stats : !stats)
  return
}

// -----

// Segments prefer a team of two, for which these heads leave no room.
// CHECK-LABEL: func.func @wide_segments
// CHECK: wg.launch
!a = memref<?x?x2x496xf16>
!partials = memref<?x?x4x2x504xf32>
func.func @wide_segments(%a: !a, %out: !a, %partials: !partials) {
  swa.attention #swa.mask<causal> ins(%a, %a, %a : !a, !a, !a) outs(%out : !a)
      partials(%partials : !partials)
  return
}

// -----

// `dv` must leave the wider buffer of the keys to `dk`.
// CHECK-LABEL: func.func @narrow_values
// CHECK: wg.launch
!q = memref<?x?x6x192xbf16>
!k = memref<?x?x1x192xbf16>
!v = memref<?x?x1x64xbf16>
!out = memref<?x?x6x64xbf16>
!lse = memref<?x6x?xf32>
!stats = memref<?x?x6x16xbf16>
func.func @narrow_values(%q: !q, %k: !k, %v: !v, %out: !out, %lse: !lse,
    %d_out: !out, %dq: !q, %dk: !k, %dv: !v, %stats: !stats) {
  swa.attention_backward #swa.mask<window = 15, lookahead = 1>
      ins(%q, %k, %v : !q, !k, !v) forward(%out, %lse : !out, !lse)
      d_out(%d_out : !out) outs(%dq, %dk, %dv : !q, !k, !v)
      row_stats(%stats : !stats)
  return
}
