// The kernels of the backward pass assemble with no spill and no C75xx message.

// DEFINE: %{assemble} = swa-compile --chip=sm_90a --emit=cubin -v -o %t 2>&1
// DEFINE: %{check} = FileCheck %s --implicit-check-not=C75 \
// DEFINE:   --implicit-check-not='{{[1-9][0-9]*}} bytes spill'

// RUN: %{assemble} %{examples}/training.mlir | %{check}
// RUN: %{assemble} %s --entry=dim64 | %{check}
// RUN: %{assemble} %s --entry=dim256 | %{check}
// RUN: %{assemble} %s --entry=ordered | %{check}
// RUN: %{assemble} %s --entry=drawn_parts | %{check}

// CHECK: {{ }}0 bytes spill stores, 0 bytes spill loads

!q64 = memref<?x?x16x64xbf16>
!kv64 = memref<?x?x16x64xbf16>
!lse64 = memref<?x16x?xf32>
!stats64 = memref<?x?x16x16xbf16>
!samples64 = memref<16x128xf32>
!q256 = memref<?x?x16x256xbf16>
!kv256 = memref<?x?x8x256xbf16>
!lse256 = memref<?x16x?xf32>
!stats256 = memref<?x?x16x16xbf16>

func.func @dim64(%q: !q64, %k: !kv64, %v: !kv64, %out: !q64, %lse: !lse64,
    %d_out: !q64, %dq: !q64, %dk: !kv64, %dv: !kv64, %stats: !stats64,
    %samples: !samples64) {
  swa.attention_backward #swa.mask<window = 65, lookahead = 64>
      ins(%q, %k, %v : !q64, !kv64, !kv64) forward(%out, %lse : !q64, !lse64)
      d_out(%d_out : !q64) outs(%dq, %dk, %dv : !q64, !kv64, !kv64)
      row_stats(%stats : !stats64) samples(%samples : !samples64)
  return
}

func.func @dim256(%q: !q256, %k: !kv256, %v: !kv256, %out: !q256, %lse: !lse256,
    %d_out: !q256, %dq: !q256, %dk: !kv256, %dv: !kv256, %stats: !stats256) {
  swa.attention_backward #swa.mask<causal, window = 1024>
      ins(%q, %k, %v : !q256, !kv256, !kv256) forward(%out, %lse : !q256, !lse256)
      d_out(%d_out : !q256) outs(%dq, %dk, %dv : !q256, !kv256, !kv256)
      row_stats(%stats : !stats256)
  return
}

!q128 = memref<?x?x32x128xbf16>
!kv128 = memref<?x?x8x128xbf16>
!lse128 = memref<?x32x?xf32>
!stats128 = memref<?x?x32x16xbf16>
!sums128 = memref<?x?x32x128xf32>
!turns = memref<?x32x?xi32>

func.func @ordered(%q: !q128, %k: !kv128, %v: !kv128, %out: !q128, %lse: !lse128,
    %d_out: !q128, %dq: !q128, %dk: !kv128, %dv: !kv128, %stats: !stats128,
    %sums: !sums128, %turns: !turns, %samples: memref<32x128xf32>) {
  swa.attention_backward #swa.mask<causal, window = 4096>
      ins(%q, %k, %v : !q128, !kv128, !kv128) forward(%out, %lse : !q128, !lse128)
      d_out(%d_out : !q128) outs(%dq, %dk, %dv : !q128, !kv128, !kv128)
      row_stats(%stats : !stats128) dq_sums(%sums, %turns : !sums128, !turns)
      samples(%samples : memref<32x128xf32>)
  return
}

func.func @drawn_parts(%q: !q128, %k: !kv128, %v: !kv128, %out: !q128, %lse: !lse128,
    %d_out: !q128, %dq: !q128, %dk: !kv128, %dv: !kv128, %stats: !stats128,
    %sums: memref<?x?x?x16x128xf32>, %counter: memref<1xi32>) {
  swa.attention_backward #swa.mask<causal>
      ins(%q, %k, %v : !q128, !kv128, !kv128) forward(%out, %lse : !q128, !lse128)
      d_out(%d_out : !q128) outs(%dq, %dk, %dv : !q128, !kv128, !kv128)
      row_stats(%stats : !stats128) band_sums(%sums : memref<?x?x?x16x128xf32>)
      counter(%counter : memref<1xi32>)
  return
}
