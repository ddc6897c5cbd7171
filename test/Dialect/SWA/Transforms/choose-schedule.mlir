// RUN: swa-opt %s --swa-choose-schedule=target=sm_90a --split-input-file --verify-diagnostics | FileCheck %s

!q = memref<?x?x32x128xbf16>
!kv = memref<?x?x8x128xbf16>

// A narrow band packs the whole group, and its tiles add up to little more than
// the 260 keys of a row.
// CHECK-LABEL: func.func @narrow_band
// CHECK: query_tile = 64, heads = 4, team = 3, key_tile = 96, edge_tile = 96
// CHECK-SAME: stagger = true
func.func @narrow_band(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal, window = 256, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q)
  return
}

// CHECK-LABEL: func.func @pinned_fields_stay
// CHECK: heads = 2, team = 2, key_tile = 48
// CHECK-SAME: stages = 2
func.func @pinned_fields_stay(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal> ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q)
      {schedule = #swa.schedule<heads = 2, team = 2, key_tile = 48, stages = 2>}
  return
}

// 256 queries of 32 heads are 128 tiles: one for each multiprocessor.
// CHECK-LABEL: func.func @few_queries_spread_out
// CHECK: team = 1
func.func @few_queries_spread_out(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal> ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q)
      {expected_queries = 256}
  return
}

// -----

!a = memref<?x?x1x512xf16>

// CHECK-LABEL: func.func @wide_values_are_split
// CHECK: value_tile = {{256|128}}
func.func @wide_values_are_split(%a: !a, %out: !a) {
  swa.attention #swa.mask<causal> ins(%a, %a, %a : !a, !a, !a) outs(%out : !a)
  return
}

// -----

!a = memref<?x?x1x128xf16>
func.func @too_much_shared_memory(%a: !a, %out: !a) {
  // expected-error @below {{expected tiles and stages that fit in the 232448 bytes of shared memory of sm_90a}}
  swa.attention #swa.mask<causal> ins(%a, %a, %a : !a, !a, !a) outs(%out : !a)
      {schedule = #swa.schedule<key_tile = 256, stages = 8>}
  return
}

// -----

!a = memref<?x?x1x64xf16>
func.func @short_query_tile(%a: !a, %out: !a) {
  // expected-error @below {{pins a 'query_tile' of 32 rows with 1 'heads'; on a GPU, expected 64 rows}}
  swa.attention #swa.mask<causal> ins(%a, %a, %a : !a, !a, !a) outs(%out : !a)
      {schedule = #swa.schedule<query_tile = 32>}
  return
}

// -----

!a = memref<?x?x1x64xf32>
// Only the Ampere lowering multiplies f32.
// CHECK-LABEL: func.func @f32
// CHECK: producers = false
func.func @f32(%a: !a, %out: !a) {
  swa.attention #swa.mask<causal> ins(%a, %a, %a : !a, !a, !a) outs(%out : !a)
  return
}
