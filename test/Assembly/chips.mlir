// A kernel of each family fits each chip of the Ampere lowering, and assembles
// for it with no spill.

// DEFINE: %{assemble} = sh %S/Inputs/chips.sh
// DEFINE: %{check} = FileCheck %s --implicit-check-not='{{ [1-9][0-9]* bytes spill}}'

// RUN: %{assemble} %S/forward.mlir narrow_window small_heads sink_logits \
// RUN:   two_sided large_heads causal anchors packed_softcap fp8 | %{check}
// RUN: %{assemble} %{examples}/training.mlir training | %{check}
// RUN: %{assemble} %S/backward.mlir dim64 dim256 | %{check}
// RUN: %{assemble} %{examples}/decode.mlir decode | %{check}
// RUN: %{assemble} %S/decode.mlir tree merging large_fp8_heads | %{check}
// RUN: %{assemble} %s f32 | %{check}


// CHECK: sm_80: 0 bytes spill stores
// CHECK: sm_86: 0 bytes spill stores
// CHECK: sm_89: 0 bytes spill stores
// CHECK: sm_100: 0 bytes spill stores
// CHECK: sm_120: 0 bytes spill stores

!q = memref<?x?x16x64xf32>
!kv = memref<?x?x4x64xf32>
!lse = memref<?x16x?xf32>
!stats = memref<?x?x16x16xbf16>

func.func @f32(%q: !q, %k: !kv, %v: !kv, %out: !q, %lse: !lse, %d_out: !q,
    %dq: !q, %dk: !kv, %dv: !kv, %stats: !stats) {
  swa.attention #swa.mask<causal, window = 512>
      ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q) lse(%lse : !lse)
  swa.attention_backward #swa.mask<causal, window = 512>
      ins(%q, %k, %v : !q, !kv, !kv) forward(%out, %lse : !q, !lse)
      d_out(%d_out : !q) outs(%dq, %dk, %dv : !q, !kv, !kv)
      row_stats(%stats : !stats)
  return
}
