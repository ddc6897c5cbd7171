// RUN: swa-opt %s --split-input-file --verify-diagnostics

!q = memref<1x2x2x8xf16>
!at = memref<1x2xi32>
func.func @not_causal(%q: !q, %at: !at) {
  // expected-error @below {{'mask' is #swa.mask<window = 4>; expected 'causal'}}
  swa.decode #swa.mask<window = 4> ins(%q, %q, %q : !q, !q, !q)
      positions(%at : !at) outs(%q : !q)
  return
}

// -----

!q = memref<1x2x2x8xf16>
!at = memref<1x2xi32>
func.func @q_start(%q: !q, %at: !at, %start: index) {
  // expected-error @below {{'q_start' is given; expected only 'positions'}}
  swa.decode #swa.mask<causal, window = 4> ins(%q, %q, %q : !q, !q, !q)
      q_start(%start : index) positions(%at : !at) outs(%q : !q)
  return
}

// -----

!q = memref<1x2x2x8xf16>
!at = memref<1x2xi32>
!scratch = memref<1x2x?x2x16xf32>
func.func @scratch_without_segments(%q: !q, %at: !at, %scratch: !scratch) {
  // expected-error @below {{'partials' is given; expected it only if the mask is wide}}
  swa.decode #swa.mask<causal, window = 640> ins(%q, %q, %q : !q, !q, !q)
      positions(%at : !at) outs(%q : !q) partials(%scratch : !scratch)
  return
}

// -----

!q = memref<1x2x2x8xf16>
!at = memref<1x2xi32>
!scratch = memref<1x2x?x2x24xf32>
func.func @scratch_columns(%q: !q, %at: !at, %scratch: !scratch) {
  // expected-error @below {{'partials' has v_dim 16; expected 8}}
  swa.decode #swa.mask<causal> ins(%q, %q, %q : !q, !q, !q)
      positions(%at : !at) outs(%q : !q) partials(%scratch : !scratch)
  return
}

// -----

!q = memref<1x2x2x8xf16>
!k = memref<1x6x2x8xf16>
!at = memref<1x2xi32>
func.func @small_ring(%q: !q, %k: !k, %at: !at) {
  // expected-error @below {{'ring' has 6 slots; expected at least 7}}
  swa.decode #swa.mask<causal, window = 4, sink_tokens = 2>
      ins(%q, %k, %k : !q, !k, !k) positions(%at : !at) ring outs(%q : !q)
  return
}

// -----

!q = memref<1x2x2x8xf16>
!k = memref<9x16x2x8xf16>
!table = memref<3x4xi32>
func.func @table_of_another_batch(%q: !q, %k: !k, %table: !table) {
  // expected-error @below {{'page_table' has batch 3; expected 1}}
  swa.attention #swa.mask<causal> ins(%q, %k, %k : !q, !k, !k)
      page_table(%table : !table) outs(%q : !q)
  return
}

// -----

!k = memref<1x2x2x8xf16>
!cache = memref<1x9x2x8xbf16>
!at = memref<1x2xi32>
func.func @cache_type(%k: !k, %cache: !cache, %at: !at) {
  // expected-error @below {{'k_cache' holds 'bf16'; expected 'f16'}}
  swa.append ins(%k, %k : !k, !k) positions(%at : !at)
      outs(%cache, %cache : !cache, !cache)
  return
}

// -----

!k = memref<1x2x2x8xf16>
!at = memref<1x2xi32>
func.func @negative_sink_tokens(%k: !k, %at: !at) {
  // expected-error @below {{'sink_tokens' is -1; expected 0 to}}
  swa.append ins(%k, %k : !k, !k) positions(%at : !at) ring
      outs(%k, %k : !k, !k) {sink_tokens = -1}
  return
}

// -----

func.func @wide_table() {
  // expected-error @below {{expected one column}}
  %tile = swa.tabulate : tensor<64x8xi32> {
  ^bb0(%row: i32):
    swa.yield %row : i32
  }
  return
}

// -----

func.func @row_program_writes(%cell: memref<i32>) {
  %tile = swa.tabulate : tensor<64x1xi32> {
  ^bb0(%row: i32):
    // expected-error @below {{expected only scalar arithmetic and reads}}
    memref.store %row, %cell[] : memref<i32>
    swa.yield %row : i32
  }
  return
}

// -----

func.func @no_slot(%cache: memref<?x16x2x64xf16>, %c0: i32) {
  // expected-error @below {{expected a body that yields ('i1', 'i32', 'i32')}}
  %tile = swa.load_rows %cache head %c0 column %c0
      : memref<?x16x2x64xf16> -> tensor<16x64xf16> {
  ^bb0(%row: i32):
    swa.yield %row : i32
  }
  return
}
