// With three steps to a point, one storer polls for its turn at the next point
// while the other has yet to pass on a turn. It must let that one run.
// RUN: timeout 300 swa-run %s --target=sim --sim-multiprocessors=5 --verify \
// RUN:   | FileCheck %s
// CHECK: verify: PASS

!q = memref<1x14x3x128xf16>
!kv = memref<1x700x1x128xf16>
!lse = memref<1x3x14xf32>
!stats = memref<1x14x3x16xbf16>
!sums = memref<1x14x3x128xf32>
!turns = memref<1x3x15xi32>
func.func @polling(%q: !q, %k: !kv, %v: !kv, %out: !q, %lse: !lse, %d_out: !q,
    %dq: !q, %dk: !kv, %dv: !kv, %stats: !stats, %sums: !sums, %turns: !turns) {
  swa.attention #swa.mask<> ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q)
      lse(%lse : !lse)
  swa.attention_backward #swa.mask<>
      ins(%q, %k, %v : !q, !kv, !kv) forward(%out, %lse : !q, !lse)
      d_out(%d_out : !q) outs(%dq, %dk, %dv : !q, !kv, !kv)
      row_stats(%stats : !stats) dq_sums(%sums, %turns : !sums, !turns)
      {sweeps = #swa.sweeps<ordered>}
  return
}
