// RUN: swa-opt %s --split-input-file --verify-diagnostics --swa-choose-schedule \
// RUN:   --swa-tile-decode --swa-tile-append --canonicalize | FileCheck %s

!q = memref<?x?x4x64xf16>
!pages = memref<?x16x2x64xf16>
!table = memref<?x?xi32>

// CHECK-LABEL: func.func @only_loads_read_the_page_table
// CHECK-SAME:      %[[K:[^:]+]]: memref<?x16x2x64xf16>, %[[TABLE:[^:]+]]: memref<?x?xi32>
// CHECK:         swa.grid
// CHECK-NOT:       memref.load %[[TABLE]]
// CHECK:           %[[KEYS:.+]] = swa.load_rows %[[K]]
// CHECK:             memref.load %[[TABLE]]
// CHECK:             swa.yield
// CHECK:           swa.dot %{{.+}}, %[[KEYS]] transposed
// CHECK-NOT:     swa.grid
func.func @only_loads_read_the_page_table(%q: !q, %k: !pages, %table: !table,
                                          %at: !table) {
  swa.decode #swa.mask<causal, window = 128> ins(%q, %k, %k : !q, !pages, !pages)
      page_table(%table : !table) positions(%at : !table) outs(%q : !q)
  return
}

// -----

!q = memref<?x?x4x64xf16>
!table = memref<?x?xi32>
!scratch = memref<?x?x?x4x72xf32>

// CHECK-LABEL: func.func @a_second_grid_merges_segments
// CHECK-SAME:      %[[SCRATCH:[^:]+]]: memref<?x?x?x4x72xf32>
// CHECK:         %[[POINTS:.+]] = swa.concurrency
// CHECK:         swa.grid (%{{.+}}) in (%[[POINTS]])
// CHECK:           swa.softmax_step
// CHECK-COUNT-2:   swa.store %{{.+}}, %[[SCRATCH]]
// CHECK:         swa.grid
// CHECK:           scf.parallel
// CHECK:             memref.load %[[SCRATCH]]
func.func @a_second_grid_merges_segments(%q: !q, %scratch: !scratch,
                                         %at: !table) {
  swa.decode #swa.mask<causal> ins(%q, %q, %q : !q, !q, !q)
      positions(%at : !table) outs(%q : !q) partials(%scratch : !scratch)
      {expected_queries = 1}
  return
}

// A run searches for its first sequence, and stores once for several segments.
// CHECK-LABEL: func.func @runs_merge_before_they_store
// CHECK:         swa.grid
// CHECK:           scf.while
// CHECK:           swa.softmax_step
// CHECK:           math.fma
// CHECK:           scf.yield
// CHECK-COUNT-2:   swa.store
// CHECK:         swa.grid
// CHECK:           arith.bitcast %{{.+}} : f32 to i32
func.func @runs_merge_before_they_store(%q: !q, %scratch: !scratch,
                                        %at: !table) {
  swa.decode #swa.mask<causal> ins(%q, %q, %q : !q, !q, !q)
      positions(%at : !table) outs(%q : !q) partials(%scratch : !scratch)
  return
}

// -----

!k = memref<?x?x2x8xf16>
!cache = memref<?x?x2x8xf8E5M2>
!table = memref<?x?xi32>

// CHECK-LABEL: func.func @stores_are_guarded
// CHECK:         scf.parallel
// CHECK-NOT:       memref.store
// CHECK:           scf.if %{{[0-9]+}} {
// CHECK:             %[[CODE:.+]] = arith.bitcast %{{.+}} : i8 to f8E5M2
// CHECK:             memref.store %[[CODE]]
func.func @stores_are_guarded(%k: !k, %cache: !cache, %at: !table) {
  swa.append ins(%k, %k : !k, !k) positions(%at : !table)
      outs(%cache, %cache : !cache, !cache)
  return
}

// -----

!q = memref<?x?x4x64xf16>
!table = memref<?x?xi32>
func.func @tile_across_segments(%q: !q, %at: !table) {
  // expected-error @below {{'key_tile' 96; expected a power of two}}
  swa.decode #swa.mask<causal, window = 128> ins(%q, %q, %q : !q, !q, !q)
      positions(%at : !table) outs(%q : !q)
      {schedule = #swa.schedule<key_tile = 96>}
  return
}

// -----

!q = memref<?x?x4x64xf16>
!table = memref<?x?xi32>
func.func @runs_without_scratch(%q: !q, %at: !table) {
  // expected-error @below {{has 'runs' in its schedule; expected 'partials', and no tree}}
  swa.decode #swa.mask<causal> ins(%q, %q, %q : !q, !q, !q)
      positions(%at : !table) outs(%q : !q)
      {schedule = #swa.schedule<runs = true>}
  return
}
