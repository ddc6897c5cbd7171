// Decoding under each addressing, and attention over pages.

!q = memref<?x?x6x64xbf16>
!kv = memref<?x?x2x64xbf16>
!fp8 = memref<?x?x2x64xf8E4M3FN>
!lse = memref<?x6x?xf32>
!partials = memref<?x?x?x6x72xf32>
!list = memref<?xi32>
!table = memref<?x?xi32>
!paths = memref<?x?x?xi64>

// RUN: %{verify} %{examples}/decode.mlir --sizes=batch=1,q_len=1,table_len=40

// RUN: %{verify} %s --entry=dense --sizes=q_len=23,kv_len=600
// RUN: %{verify} %s --entry=dense --sizes=q_len=23,kv_len=600 --chip=sm_86
// RUN: %{verify} %s --entry=dense --set=positions=-1,0,599,512,20,511 --sizes=kv_len=600
// RUN: not swa-run %s --entry=dense --target=cpu --verify --set=positions=600 \
// RUN:   --sizes=kv_len=600 2>&1 | FileCheck %s --check-prefix=OUTSIDE
// OUTSIDE: sends row 0 of sequence 0 outside the cache
func.func @dense(%q: !q, %k: !kv, %v: !kv, %first: !list, %logits: memref<6xf32>,
    %ka: !kv, %va: !kv, %at: !table, %out: !q, %lse: !lse, %scratch: !partials) {
  swa.decode #swa.mask<causal> ins(%q, %k, %v : !q, !kv, !kv)
      kv_first(%first : !list) sink_logits(%logits : memref<6xf32>)
      anchors(%ka, %va : !kv, !kv) positions(%at : !table)
      outs(%out : !q) lse(%lse : !lse) partials(%scratch : !partials)
  return
}

// RUN: %{verify} %s --entry=tree_in_a_paged_ring --sizes=q_len=9,page_size=5
// RUN: %{verify} %s --entry=tree_in_a_paged_ring --sizes=q_len=9,page_size=5 --chip=sm_86
func.func @tree_in_a_paged_ring(%q: !q, %k: !fp8, %v: !fp8, %scale: f32,
    %pages: !table, %at: !table, %done: !table, %paths: !paths, %out: !q) {
  swa.decode #swa.mask<causal, window = 150, sink_tokens = 3>
      ins(%q, %k, %v : !q, !fp8, !fp8) v_scale(%scale : f32)
      page_table(%pages : !table) positions(%at : !table) ring
      tree(%done, %paths : !table, !paths) outs(%out : !q) {softcap = 4.0}
  return
}

// RUN: %{verify} %s --entry=paged_prefill --sizes=q_len=90,table_len=30
// RUN: %{verify} %s --entry=paged_prefill --sizes=q_len=90,table_len=30 --chip=sm_86
func.func @paged_prefill(%q: !q, %k: !kv, %v: !kv, %len: !list, %pages: !table,
    %out: !q) {
  swa.attention #swa.mask<causal, window = 300, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) kv_len(%len : !list)
      page_table(%pages : !table) outs(%out : !q)
  return
}

// RUN: swa-run %s --entry=append --target=cpu --output=k_cache=%t.cpu.npy
// RUN: swa-run %s --entry=append --target=sim --output=k_cache=%t.sim.npy
// RUN: cmp %t.cpu.npy %t.sim.npy
// RUN: not swa-run %s --entry=append --target=cpu --verify 2>&1 \
// RUN:   | FileCheck %s --check-prefix=APPEND
// APPEND: 'swa.append' op has no reference
func.func @append(%k: !kv, %v: !kv, %at: !table, %scale: f32,
    %k_cache: !fp8, %v_cache: !fp8) {
  swa.append ins(%k, %v : !kv, !kv) positions(%at : !table)
      k_scale(%scale : f32) outs(%k_cache, %v_cache : !fp8, !fp8)
  return
}
