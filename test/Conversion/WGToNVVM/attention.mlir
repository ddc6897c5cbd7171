// RUN: swa-opt %s --swa-lower-to-threads  | FileCheck %s

// The simulator misses the fence too.
// RUN: swa-opt %s --swa-lower-to-threads > %t
// RUN: sed '/nvvm.ldmatrix/,/nvvm.mbarrier.arrive/ s/.*nvvm.fence.proxy.*//' %t \
// RUN:   | not swa-run - --target=sim --sim-multiprocessors=1 2>&1 | FileCheck %s --check-prefix=UNFENCED
// UNFENCED: with no proxy fence since an ordinary load of it

!a = memref<?x?x1x128xf16>

// Without the fence, the next queries can land before these have been read.
// CHECK-LABEL: llvm.func @swa_reads_end_before_release
// CHECK-COUNT-8: nvvm.ldmatrix
// CHECK-NOT:     nvvm.mbarrier.arrive
// CHECK:         nvvm.fence.proxy
// CHECK:         nvvm.mbarrier.arrive
func.func @reads_end_before_release(%q: !a, %k: !a, %v: !a, %out: !a) {
  swa.attention #swa.mask<causal> ins(%q, %k, %v : !a, !a, !a) outs(%out : !a)
      {schedule = #swa.schedule<team = 2, key_tile = 64, edge_tile = 64, query_in_registers = true,
                                query_stages = 1, in_place = false>}
  return
}
