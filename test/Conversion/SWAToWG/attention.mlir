// RUN: swa-opt %s --swa-lower-to-tiles --swa-outline-grids --swa-assign-roles --canonicalize --cse --split-input-file | FileCheck %s

!a = memref<?x?x1x64xf16>

// CHECK-LABEL: gpu.func @swa_spare_warp_prefetches
// CHECK:         wg.copy
// CHECK-COUNT-3: wg.prefetch
// CHECK:         wg.store
// CHECK:       } consumers 3 {

// A member past the last query only passes the buffers on.
// CHECK:         scf.for
// CHECK:         memref.dim %arg3
// CHECK:         %[[LENGTH:.+]] = arith.cmpi slt
// CHECK:         %[[WORKS:.+]] = arith.andi %{{.+}}, %[[LENGTH]]
// CHECK:         scf.if %[[WORKS]] {
// CHECK:           wg.mma
// CHECK:           wg.take_turn
// CHECK-NEXT:      math.fma
// CHECK-NEXT:      math.exp2
// CHECK:           wg.wait
// CHECK-NEXT:      wg.pass_turn
// CHECK:           wg.write
// CHECK:         } else {
// CHECK-NOT:       wg.mma
// CHECK:           wg.pass_turn
// CHECK-NOT:       wg.mma
// CHECK:         gpu.return
func.func @spare_warp_prefetches(%q: !a, %k: !a, %v: !a, %out: !a) {
  swa.attention #swa.mask<causal, window = 16> ins(%q, %k, %v : !a, !a, !a) outs(%out : !a)
      {schedule = #swa.schedule<team = 3, edge_tile = 128, stagger = true, take_turns = true>}
  return
}

// -----

!a = memref<?x?x1x256xf16>

// CHECK-LABEL: gpu.func @swa_wide_output_leaves_in_halves
// CHECK:         %[[RING:.+]] = wg.ring stages 1 dealt : !wg.ring<tensor<64x128xf16>>
// CHECK:       } consumers 2 {
// CHECK-COUNT-2: wg.acquire %[[RING]]
func.func @wide_output_leaves_in_halves(%q: !a, %k: !a, %v: !a, %out: !a) {
  swa.attention #swa.mask<causal> ins(%q, %k, %v : !a, !a, !a) outs(%out : !a)
      {schedule = #swa.schedule<team = 2, value_tile = 256, in_place = false>}
  return
}

// -----

!a = memref<?x?x1x512xf16>

// CHECK-LABEL: gpu.func @swa_output_takes_part_of_the_queries_buffer
// CHECK:         %[[LEAVING:.+]] = wg.slice %{{.+}} columns[{{.+}} -> !wg.buffer<tensor<64x256xf16> of 64>
// CHECK:         wg.store %[[LEAVING]]
// CHECK:       } consumers 2 {
// CHECK-NOT:     wg.acquire
// CHECK:         %[[PART:.+]] = wg.slice %{{.+}} columns[{{.+}} -> !wg.buffer<tensor<64x256xf16> of 64>
// CHECK:         wg.write %{{.+}} into %[[PART]]
func.func @output_takes_part_of_the_queries_buffer(%q: !a, %k: !a, %v: !a, %out: !a) {
  swa.attention #swa.mask<causal> ins(%q, %k, %v : !a, !a, !a) outs(%out : !a)
      {schedule = #swa.schedule<team = 2, value_tile = 256, in_place = true>}
  return
}

// -----

!a = memref<?x?x1x128xf16>
!lse = memref<?x1x?xf32>
!stats = memref<?x?x1x16xbf16>
!sums = memref<?x?x1x128xf32>
!turns = memref<?x1x?xi32>

// Members that stack tiles pass a turn on once the first product that they need
// has started: the scores, and then `dq`.
// CHECK-LABEL: gpu.func @swa_turns_end_early_1
// CHECK:       } consumers 2 {
// CHECK:         wg.take_turn
// CHECK-COUNT-2: wg.mma
// CHECK-NEXT:    wg.pass_turn
// CHECK:         math.exp2
// CHECK:         wg.take_turn
// CHECK-COUNT-2: wg.mma
// CHECK-NEXT:    wg.pass_turn
func.func @turns_end_early(%q: !a, %k: !a, %v: !a, %lse: !lse, %dq: !a, %dk: !a,
    %dv: !a, %stats: !stats, %sums: !sums, %turns: !turns) {
  swa.attention_backward #swa.mask<causal> ins(%q, %k, %v : !a, !a, !a)
      forward(%q, %lse : !a, !lse) d_out(%q : !a) outs(%dq, %dk, %dv : !a, !a, !a)
      row_stats(%stats : !stats) dq_sums(%sums, %turns : !sums, !turns)
      {sweeps = #swa.sweeps<ordered>}
  return
}

// -----

!q = memref<?x?x1x64xf16>
!lse = memref<?x1x?xf32>
!stats = memref<?x?x1x16xbf16>

// The statistics of the next step have a buffer of their own. A producer
// fetches `lse` ahead, and only the member that makes them reads `out`.
// CHECK-LABEL: gpu.func @swa_sliding
// CHECK:         wg.ring stages 2 joint : !wg.ring<tensor<192x16xbf16>>
// CHECK:         wg.prefetch {{.*}} box [1, 64, 1] : memref<?x?x1xf32
// CHECK:       } consumers 3 {
// CHECK-NOT:     wg.read
// CHECK:         scf.if {{.*}} -> (tensor<64x16xbf16>) {
// CHECK-COUNT-2:   wg.read
// CHECK:         } else {
func.func @sliding(%q: !q, %out: !q, %d_out: !q, %lse: !lse, %stats: !stats) {
  swa.attention_backward #swa.mask<causal, window = 129> ins(%q, %q, %q : !q, !q, !q)
      forward(%out, %lse : !q, !lse) d_out(%d_out : !q)
      outs(%q, %q, %q : !q, !q, !q) row_stats(%stats : !stats)
      {sweeps = #swa.sweeps<sliding>}
  return
}
