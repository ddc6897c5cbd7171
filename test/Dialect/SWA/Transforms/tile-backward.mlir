// RUN: swa-opt %s --swa-choose-schedule --swa-tile-attention --canonicalize --cse \
// RUN:   --split-input-file --verify-diagnostics | FileCheck %s

!q = memref<?x?x2x64xf16>
!lse = memref<?x2x?xf32>
!stats = memref<?x?x2x16xbf16>

// One grid for `dq` and the statistics, and one for `dk` and `dv`. The second
// has one loop, in which a member skips the others' tiles and masks only ragged
// ones. The statistics are the addends of its first two products.
// CHECK-LABEL: func.func @two_grids
// CHECK-SAME:    %[[DQ:[a-z0-9_]+]]: {{[^%]*}}, %[[DK:[a-z0-9_]+]]: {{[^%]*}}, %[[DV:[a-z0-9_]+]]: {{[^%]*}}, %[[STATS:[a-z0-9_]+]]: {{[^%]*}}) {
// CHECK:       swa.grid
// CHECK:         swa.store %{{[a-z0-9_]+}}, %[[DQ]][
// CHECK:         swa.store %{{[a-z0-9_]+}}, %[[STATS]][
// CHECK:       swa.grid
// CHECK:         scf.for
// CHECK:           %[[ROWS:[a-z0-9_]+]] = swa.load %[[STATS]][
// CHECK:           scf.if
// CHECK:             %[[SHIFT:[a-z0-9_]+]] = swa.dot %{{[a-z0-9_]+}}, %[[ROWS]] transposed
// CHECK:             swa.dot %{{[a-z0-9_]+}}, %{{[a-z0-9_]+}} transposed, %[[SHIFT]]
// CHECK:             %[[DELTA:[a-z0-9_]+]] = swa.dot %{{[a-z0-9_]+}}, %[[ROWS]] transposed
// CHECK:             swa.dot %{{[a-z0-9_]+}}, %{{[a-z0-9_]+}} transposed, %[[DELTA]]
// CHECK-NOT:         swa.mask
// CHECK:             scf.if
// CHECK:               swa.mask
// CHECK-NOT:     scf.for
// CHECK:         swa.store %{{[a-z0-9_]+}}, %[[DV]][
// CHECK:         swa.store %{{[a-z0-9_]+}}, %[[DK]][
// CHECK-NOT:   swa.grid
// CHECK:       return
func.func @two_grids(%q: !q, %lse: !lse, %dq: !q, %dk: !q, %dv: !q, %stats: !stats) {
  swa.attention_backward #swa.mask<causal, window = 512> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q) outs(%dq, %dk, %dv : !q, !q, !q)
      row_stats(%stats : !stats) {key_schedule = #swa.schedule<team = 2, stagger = false>}
  return
}

// -----

!q = memref<?x?x2x64xf16>
!lse = memref<?x2x?xf32>
!stats = memref<?x?x2x16xbf16>
func.func @key_rows(%q: !q, %lse: !lse, %stats: !stats) {
  // expected-error @below {{expected a 'key_tile' of 64}}
  swa.attention_backward #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q) outs(%q, %q, %q : !q, !q, !q)
      row_stats(%stats : !stats) {key_schedule = #swa.schedule<key_tile = 32>}
  return
}

// -----

!q = memref<?x?x2x64xf16>
!lse = memref<?x2x?xf32>
!stats = memref<?x?x2x16xbf16>
func.func @shared_memory(%q: !q, %lse: !lse, %stats: !stats) {
  // expected-error @below {{expected tiles and stages that fit}}
  swa.attention_backward #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q) outs(%q, %q, %q : !q, !q, !q)
      row_stats(%stats : !stats) {key_schedule = #swa.schedule<query_tile = 256, stages = 16>}
  return
}

// -----

!q = memref<?x?x2x64xf16>
!lse = memref<?x2x?xf32>
!stats = memref<?x?x2x16xbf16>
func.func @value_tile(%q: !q, %lse: !lse, %stats: !stats) {
  // expected-error @below {{has a 'value_tile' of 32 in 'schedule'; expected 64, all columns}}
  swa.attention_backward #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q) outs(%q, %q, %q : !q, !q, !q)
      row_stats(%stats : !stats) {schedule = #swa.schedule<value_tile = 32>}
  return
}

// -----

!q = memref<?x?x2x64xf16>
!lse = memref<?x2x?xf32>
!stats = memref<?x?x2x16xbf16>
func.func @keys_in_registers(%q: !q, %lse: !lse, %stats: !stats) {
  // expected-error @below {{expected no 'query_in_registers'}}
  swa.attention_backward #swa.mask<> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q) outs(%q, %q, %q : !q, !q, !q)
      row_stats(%stats : !stats) {key_schedule = #swa.schedule<query_in_registers = true>}
  return
}

// -----

!q = memref<?x?x2x64xf16>
!lse = memref<?x2x?xf32>
!stats = memref<?x?x2x16xbf16>

// One grid makes all three gradients of a narrow band. Each step passes the
// statistics of the next one on.
// CHECK-LABEL: func.func @sliding
// CHECK:       swa.grid {{.*}} team %member of 3
// CHECK:         %[[DS:.+]] = swa.stack {{.*}} -> tensor<192x64xf16>
// CHECK:         swa.stack {{.*}} -> tensor<192x16xbf16>
// CHECK:         scf.if
// CHECK:           swa.dot %[[DS]] transposed,
// CHECK:           swa.store
// CHECK-NOT:   swa.grid
// CHECK:       return
func.func @sliding(%q: !q, %lse: !lse, %stats: !stats) {
  swa.attention_backward #swa.mask<causal, window = 129> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q) outs(%q, %q, %q : !q, !q, !q)
      row_stats(%stats : !stats) {sweeps = #swa.sweeps<sliding>}
  return
}

// A grid beside it fills the samples, and a small one adds them. Two sweeps
// then look at the sums before they load anything.
// CHECK-LABEL: func.func @samples_check_a_single_sweep
// CHECK:       swa.grid {{.*}} team %member of 3
// CHECK:         swa.stack
// CHECK:       swa.grid {{.*}}independent
// CHECK:       swa.grid
// CHECK:         memref.store {{.*}}, %[[SAMPLES:.+]][{{.*}} : memref<2x128xf32>
// CHECK:       swa.grid
// CHECK-NOT:     swa.load
// CHECK:         memref.load %[[SAMPLES]][
// CHECK:         swa.reduce positive_max
// CHECK:       swa.grid
// CHECK-NOT:     swa.load
// CHECK:         memref.load %[[SAMPLES]][
// CHECK:         swa.dot
func.func @samples_check_a_single_sweep(%q: !q, %lse: !lse, %stats: !stats,
    %samples: memref<2x128xf32>) {
  swa.attention_backward #swa.mask<causal, window = 129> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q) outs(%q, %q, %q : !q, !q, !q)
      row_stats(%stats : !stats) samples(%samples : memref<2x128xf32>)
  return
}

// CHECK-LABEL: func.func @no_single_sweep_goes_unchecked
// CHECK-NOT:   swa.stack
// CHECK:       return
func.func @no_single_sweep_goes_unchecked(%q: !q, %lse: !lse, %stats: !stats) {
  swa.attention_backward #swa.mask<causal, window = 129> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q) outs(%q, %q, %q : !q, !q, !q)
      row_stats(%stats : !stats)
  return
}

// -----

!q = memref<1x100x2x64xf16>
!lse = memref<1x2x100xf32>
!stats = memref<1x100x2x16xbf16>

// Few rows take two sweeps. That for `dq` looks for peaks, and gathers them.
// CHECK-LABEL: func.func @few_rows_find_their_peaks
// CHECK:       swa.grid
// CHECK:         swa.reduce positive_max
// CHECK:         swa.any
// CHECK:         swa.gather
// CHECK:       swa.grid
// CHECK-NOT:     swa.stack
// CHECK:       return
func.func @few_rows_find_their_peaks(%q: !q, %lse: !lse, %stats: !stats,
    %samples: memref<2x128xf32>) {
  swa.attention_backward #swa.mask<causal, window = 129> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q) outs(%q, %q, %q : !q, !q, !q)
      row_stats(%stats : !stats) samples(%samples : memref<2x128xf32>)
  return
}

// -----

!q = memref<?x?x2x64xf16>
!lse = memref<?x2x?xf32>
!stats = memref<?x?x2x16xbf16>
!logits = memref<2xf32>

// The sliding sweep writes the shares of the sink logits, so their sum waits.
// CHECK-LABEL: func.func @logits_follow_the_sliding_sweep
// CHECK-NOT:   independent
// CHECK:       return
func.func @logits_follow_the_sliding_sweep(%q: !q, %lse: !lse, %stats: !stats,
    %logits: !logits, %sums: memref<2x128xf32>) {
  swa.attention_backward #swa.mask<causal, window = 129> ins(%q, %q, %q : !q, !q, !q)
      sink_logits(%logits : !logits) forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%q, %q, %q : !q, !q, !q) d_sink_logits(%logits : !logits)
      row_stats(%stats : !stats) logit_sums(%sums : memref<2x128xf32>)
      {sweeps = #swa.sweeps<sliding>}
  return
}

// -----

!q = memref<?x?x2x64xf16>
!lse = memref<?x2x?xf32>
!stats = memref<?x?x2x16xbf16>
!sums = memref<?x?x4x4x64xf32>

// With a counter, the chunks start first and the band does not wait for them.
// CHECK-LABEL: func.func @chunks_run_beside_the_band
// CHECK-SAME:    %[[DK:[a-z0-9_]+]]: {{[^%]*}}, %[[SUMS:[a-z0-9_]+]]: memref<?x?x4x4x64xf32>
// CHECK-NOT:   independent
// CHECK:         swa.store %{{[^,]+}}, %[[SUMS]][
// CHECK:       swa.grid {{.*}}independent
// CHECK:         swa.store %{{[a-z0-9_]+}}, %[[DK]][
// CHECK-NOT:   independent
// CHECK:         memref.load %[[SUMS]][
// CHECK-NOT:   independent
// CHECK:       return
func.func @chunks_run_beside_the_band(%q: !q, %lse: !lse, %stats: !stats, %dk: !q,
    %sums: !sums, %counter: memref<1xi32>) {
  swa.attention_backward #swa.mask<causal, window = 256, sink_tokens = 4>
      ins(%q, %q, %q : !q, !q, !q) forward(%q, %lse : !q, !lse) d_out(%q : !q)
      outs(%q, %dk, %q : !q, !q, !q) row_stats(%stats : !stats)
      key_sums(%sums : !sums) counter(%counter : memref<1xi32>)
  return
}

// -----

!q = memref<?x?x2x128xf16>
!lse = memref<?x2x?xf32>
!stats = memref<?x?x2x16xbf16>
!sums = memref<?x?x2x128xf32>
!turns = memref<?x2x?xi32>

// Each member adds its half of a step's columns. The last grid rounds the sums.
// CHECK-LABEL: func.func @ordered
// CHECK-SAME:    %[[SUMS:[a-z0-9_]+]]: memref<?x?x2x128xf32>
// CHECK:       swa.grid {{.*}} team %member of 2
// CHECK:         %[[DS:.+]] = swa.stack
// CHECK:         %[[KEYS:.+]] = swa.slice %{{.+}} columns[%member * 64]
// CHECK:         %[[PART:.+]] = swa.dot %[[DS]] transposed, %[[KEYS]]
// CHECK:         swa.accumulate %[[PART]], %[[SUMS]][
// CHECK:       swa.grid
// CHECK:         swa.load %[[SUMS]][
func.func @ordered(%q: !q, %lse: !lse, %stats: !stats, %sums: !sums, %turns: !turns) {
  swa.attention_backward #swa.mask<causal> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q) outs(%q, %q, %q : !q, !q, !q)
      row_stats(%stats : !stats) dq_sums(%sums, %turns : !sums, !turns)
      {sweeps = #swa.sweeps<ordered>}
  return
}

// -----

!q = memref<?x?x2x64xf16>
!lse = memref<?x2x?xf32>
!stats = memref<?x?x2x16xbf16>
func.func @band_too_wide(%q: !q, %lse: !lse, %stats: !stats) {
  // expected-error @below {{expected a 'query_tile' of 64, and a 'team' whose keys cover its band}}
  swa.attention_backward #swa.mask<causal, window = 130> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q) outs(%q, %q, %q : !q, !q, !q)
      row_stats(%stats : !stats) {sweeps = #swa.sweeps<sliding>}
  return
}

// -----

!q = memref<?x?x2x64xf16>
!lse = memref<?x2x?xf32>
!stats = memref<?x?x2x16xbf16>
func.func @no_sums(%q: !q, %lse: !lse, %stats: !stats) {
  // expected-error @below {{has 'sweeps' ordered; for those, expected 'dq_sums'}}
  swa.attention_backward #swa.mask<causal> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q) outs(%q, %q, %q : !q, !q, !q)
      row_stats(%stats : !stats) {sweeps = #swa.sweeps<ordered>}
  return
}

// -----

!q = memref<?x?x2x256xf16>
!lse = memref<?x2x?xf32>
!stats = memref<?x?x2x16xbf16>
func.func @no_producers(%q: !q, %lse: !lse, %stats: !stats) {
  // expected-error @below {{has 'sweeps' sliding; without Hopper's lowering, expected two}}
  swa.attention_backward #swa.mask<causal> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q) outs(%q, %q, %q : !q, !q, !q)
      row_stats(%stats : !stats) {sweeps = #swa.sweeps<sliding>,
      key_schedule = #swa.schedule<producers = false>}
  return
}

// -----

!q = memref<?x?x2x136xf16>
!lse = memref<?x2x?xf32>
!stats = memref<?x?x2x16xbf16>

// CHECK-LABEL: func.func @tiles_leave_out_zeros
// CHECK-NOT:   x160xf
// CHECK:       swa.dot {{.*}} -> tensor<64x144xf32>
// CHECK-NOT:   x160xf
// CHECK:       return
func.func @tiles_leave_out_zeros(%q: !q, %lse: !lse, %stats: !stats) {
  swa.attention_backward #swa.mask<causal> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q) outs(%q, %q, %q : !q, !q, !q)
      row_stats(%stats : !stats)
  return
}

// CHECK-LABEL: func.func @a_pinned_width_keeps_them
// CHECK:       swa.dot {{.*}} -> tensor<64x160xf32>
func.func @a_pinned_width_keeps_them(%q: !q, %lse: !lse, %stats: !stats) {
  swa.attention_backward #swa.mask<causal> ins(%q, %q, %q : !q, !q, !q)
      forward(%q, %lse : !q, !lse) d_out(%q : !q) outs(%q, %q, %q : !q, !q, !q)
      row_stats(%stats : !stats) {schedule = #swa.schedule<value_tile = 160>}
  return
}
