// RUN: swa-opt %s --swa-choose-schedule --swa-tile-attention --canonicalize --split-input-file --verify-diagnostics | FileCheck %s

!q = memref<?x?x8x64xf16>
!kv = memref<?x?x2x64xf16>
#three = #swa.schedule<heads = 4, team = 3, key_tile = 96, edge_tile = 96, stagger = true>

// CHECK-LABEL: func.func @interior_tiles_skip_mask
// CHECK:         swa.grid {{.*}} team %{{.+}} of 3
// CHECK:           %[[Q:.+]] = swa.load %arg0{{.*}} box [1, 16, 4, 64]
// CHECK:           swa.mask
// CHECK:           scf.for
// CHECK:             %[[SCORES:.+]] = swa.dot %[[Q]]
// CHECK-NOT:         swa.mask
// CHECK:             swa.softmax_step %[[SCORES]]
// CHECK-NOT:         within
// CHECK:             scf.yield
// CHECK:           scf.for
// CHECK:             %[[MASKED:.+]] = swa.mask
// CHECK:             swa.softmax_step %[[MASKED]]
// CHECK:             swa.load %arg2{{.*}} within
func.func @interior_tiles_skip_mask(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal, window = 256> ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q) {schedule = #three}
  return
}

// CHECK-LABEL: func.func @edges_and_sink_tokens_share_a_tile
// CHECK:         swa.grid {{.*}} team %[[MEMBER:.+]] of 3
// CHECK:           %[[LEFT:.+]] = swa.load %arg1{{.*}} box [1, 72, 1, 64]
// CHECK:           %[[SINKS:.+]] = swa.load %arg1{{.*}} box [1, 8, 1, 64]
// CHECK:           %[[RIGHT:.+]] = swa.load %arg1{{.*}} box [1, 48, 1, 64]
// CHECK:           %[[EDGE:.+]] = swa.concat %[[LEFT]], %[[SINKS]], %[[RIGHT]]
// CHECK:           swa.slice %[[EDGE]][%[[MEMBER]] * 16] {{.*}} -> tensor<96x64xf16>
func.func @edges_and_sink_tokens_share_a_tile(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal, window = 256, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q) {schedule = #three}
  return
}

// CHECK-LABEL: func.func @narrow_band_needs_no_loop
// CHECK:         swa.softmax_step
// CHECK-NOT:     scf.for
// CHECK-NOT:     swa.softmax_step
// CHECK:         swa.softmax_finish
func.func @narrow_band_needs_no_loop(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal, window = 64> ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q) {schedule = #three}
  return
}

// CHECK-LABEL: func.func @steady_teams_have_a_mask_of_their_own
// CHECK:         scf.if
// CHECK-NEXT:      swa.mask
// CHECK:         } else {
// CHECK-NEXT:      swa.mask
// CHECK-LABEL: func.func @chunks_are_never_steady
// CHECK:         swa.dot
// CHECK-NOT:     scf.if
// CHECK:         swa.mask
func.func @steady_teams_have_a_mask_of_their_own(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal, window = 256> ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q) {schedule = #three}
  return
}
func.func @chunks_are_never_steady(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal, chunk = 256> ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q) {schedule = #three}
  return
}

// CHECK-LABEL: func.func @negative_scale_comes_before_mask
// CHECK-DAG:     %[[SCALE:.+]] = arith.constant dense<-5.000000e-01>
// CHECK:         %[[SCALED:.+]] = arith.mulf %{{.+}}, %[[SCALE]]
// CHECK:         %[[MASKED:.+]] = scf.if
// CHECK-COUNT-2:   swa.mask %[[SCALED]]
// CHECK:         swa.softmax_step %[[MASKED]], {{.*}} scale 1.0
func.func @negative_scale_comes_before_mask(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal, window = 64> ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q) {scale = -0.5, schedule = #three}
  return
}

// -----

!a = memref<?x2x?x64xf16>

// CHECK-LABEL: func.func @bhsd_is_a_view
// CHECK:         %[[VIEW:.+]] = memref.transpose %arg0 (d0, d1, d2, d3) -> (d0, d2, d1, d3)
// CHECK:         swa.load %[[VIEW]]
func.func @bhsd_is_a_view(%q: !a, %k: !a, %v: !a, %out: !a) {
  swa.attention #swa.mask<causal> layout bhsd ins(%q, %k, %v : !a, !a, !a)
      outs(%out : !a)
  return
}

// -----

!q = memref<?x?x4x64xf16>
!kv = memref<?x?x1x64xf16>
func.func @heads_do_not_divide_group(%q: !q, %k: !kv, %out: !q) {
  // expected-error @below {{packs 3 'heads'; expected a divisor of the group of 4}}
  swa.attention #swa.mask<causal> ins(%q, %k, %k : !q, !kv, !kv) outs(%out : !q)
      {schedule = #swa.schedule<heads = 3>}
  return
}

// -----

!q = memref<?x?x2x200xf16>

// The second head starts half a sector in, and so takes eight zeros first.
// CHECK-LABEL: func.func @keys_start_on_a_sector
// CHECK-SAME:    (%[[Q:[a-z0-9]+]]: {{[^,]+}}, %[[K:[a-z0-9]+]]:
// CHECK:       %[[COLUMN:.+]] = arith.muli %{{.+}}, %c-8_i32
// CHECK:       swa.load %[[Q]][{{.*}}, %[[COLUMN]]] box [1, 64, 1, 208]
// CHECK:       swa.load %[[K]][{{.*}}, %[[COLUMN]]] box
func.func @keys_start_on_a_sector(%q: !q, %k: !q, %v: !q, %out: !q) {
  swa.attention #swa.mask<causal> ins(%q, %k, %v : !q, !q, !q) outs(%out : !q)
  return
}
