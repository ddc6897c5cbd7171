// A kernel of each family assembles with no spill and no C75xx message. Either
// costs much of its speed, and `ptxas` lets both pass with status 0.

// DEFINE: %{assemble} = swa-compile %s --chip=sm_90a --emit=cubin -v -o %t 2>&1
// DEFINE: %{check} = FileCheck %s --implicit-check-not=C75 \
// DEFINE:   --implicit-check-not='{{[1-9][0-9]*}} bytes spill'

// RUN: %{assemble} --entry=wide_window | %{check}
// RUN: %{assemble} --entry=narrow_window | %{check}
// RUN: %{assemble} --entry=small_heads | %{check}
// RUN: %{assemble} --entry=sink_logits | %{check}
// RUN: %{assemble} --entry=two_sided | %{check}
// RUN: %{assemble} --entry=large_heads | %{check}
// RUN: %{assemble} --entry=causal | %{check}
// RUN: %{assemble} --entry=anchors | %{check}
// RUN: %{assemble} --entry=packed_softcap | %{check}
// RUN: %{assemble} --entry=fp8 | %{check}
// RUN: %{assemble} --entry=odd_heads | %{check}
// RUN: %{assemble} --entry=widest_sums | %{check}

// A schedule that needs too many registers shows that both would be seen.
// RUN: %{assemble} --entry=causal --schedule=team=4,key_tile=128,overlap=true | FileCheck %s --check-prefix=SLOW
// SLOW-DAG: (C75
// SLOW-DAG: {{[1-9][0-9]*}} bytes spill stores

// CHECK: Compiling entry function
// CHECK: {{ }}0 bytes spill stores, 0 bytes spill loads
// CHECK: Used {{[0-9]+}} registers

!bf16_32x128 = memref<?x?x32x128xbf16, strided<[?, ?, ?, 1]>>
!bf16_8x128 = memref<?x?x8x128xbf16, strided<[?, ?, ?, 1]>>
!bf16_16x32 = memref<?x?x16x32xbf16, strided<[?, ?, ?, 1]>>
!bf16_2x32 = memref<?x?x2x32xbf16, strided<[?, ?, ?, 1]>>
!bf16_64x64 = memref<?x?x64x64xbf16, strided<[?, ?, ?, 1]>>
!bf16_8x64 = memref<?x?x8x64xbf16, strided<[?, ?, ?, 1]>>
!f16_16x64 = memref<?x?x16x64xf16, strided<[?, ?, ?, 1]>>
!bf16_16x256 = memref<?x?x16x256xbf16, strided<[?, ?, ?, 1]>>
!bf16_8x256 = memref<?x?x8x256xbf16, strided<[?, ?, ?, 1]>>
!bf16_16x128 = memref<?x?x16x128xbf16, strided<[?, ?, ?, 1]>>
!packed_bf16_16x128 = memref<?x16x128xbf16, strided<[?, ?, 1]>>
!packed_bf16_8x128 = memref<?x8x128xbf16, strided<[?, ?, 1]>>
!f8E4M3FN_8x128 = memref<?x?x8x128xf8E4M3FN, strided<[?, ?, ?, 1]>>

func.func @wide_window(%q: !bf16_32x128, %k: !bf16_8x128, %v: !bf16_8x128, %out: !bf16_32x128) {
  swa.attention #swa.mask<causal, window = 1024, sink_tokens = 4>
      ins(%q, %k, %v : !bf16_32x128, !bf16_8x128, !bf16_8x128)
      outs(%out : !bf16_32x128)
  return
}

func.func @narrow_window(%q: !bf16_32x128, %k: !bf16_8x128, %v: !bf16_8x128, %out: !bf16_32x128) {
  swa.attention #swa.mask<causal, window = 256, sink_tokens = 4>
      ins(%q, %k, %v : !bf16_32x128, !bf16_8x128, !bf16_8x128)
      outs(%out : !bf16_32x128)
  return
}

func.func @small_heads(%q: !bf16_16x32, %k: !bf16_2x32, %v: !bf16_2x32, %out: !bf16_16x32) {
  swa.attention #swa.mask<causal, window = 128, sink_tokens = 8>
      ins(%q, %k, %v : !bf16_16x32, !bf16_2x32, !bf16_2x32)
      outs(%out : !bf16_16x32)
  return
}

func.func @sink_logits(%q: !bf16_64x64, %k: !bf16_8x64, %v: !bf16_8x64, %out: !bf16_64x64,
    %logits: memref<64xf32>) {
  swa.attention #swa.mask<causal, window = 128>
      ins(%q, %k, %v : !bf16_64x64, !bf16_8x64, !bf16_8x64)
      sink_logits(%logits : memref<64xf32>)
      outs(%out : !bf16_64x64)
  return
}

func.func @two_sided(%q: !f16_16x64, %k: !f16_16x64, %v: !f16_16x64, %out: !f16_16x64) {
  swa.attention #swa.mask<window = 65, lookahead = 64>
      ins(%q, %k, %v : !f16_16x64, !f16_16x64, !f16_16x64)
      outs(%out : !f16_16x64)
  return
}

func.func @large_heads(%q: !bf16_16x256, %k: !bf16_8x256, %v: !bf16_8x256, %out: !bf16_16x256) {
  swa.attention #swa.mask<causal, window = 1024>
      ins(%q, %k, %v : !bf16_16x256, !bf16_8x256, !bf16_8x256)
      outs(%out : !bf16_16x256)
  return
}

func.func @causal(%q: !bf16_32x128, %k: !bf16_8x128, %v: !bf16_8x128, %out: !bf16_32x128) {
  swa.attention #swa.mask<causal>
      ins(%q, %k, %v : !bf16_32x128, !bf16_8x128, !bf16_8x128)
      outs(%out : !bf16_32x128)
  return
}

func.func @anchors(%q: !bf16_16x128, %k: !bf16_16x128, %v: !bf16_16x128, %out: !bf16_16x128,
    %k_anchor: !bf16_16x128, %v_anchor: !bf16_16x128) {
  swa.attention #swa.mask<>
      ins(%q, %k, %v : !bf16_16x128, !bf16_16x128, !bf16_16x128)
      anchors(%k_anchor, %v_anchor : !bf16_16x128, !bf16_16x128)
      outs(%out : !bf16_16x128)
  return
}

func.func @packed_softcap(%q: !packed_bf16_16x128, %k: !packed_bf16_8x128, %v: !packed_bf16_8x128, %out: !packed_bf16_16x128,
    %offsets: memref<?xi32>, %lse: memref<16x?xf32>, %counter: memref<1xi32>) {
  swa.attention #swa.mask<causal, window = 4096>
      ins(%q, %k, %v : !packed_bf16_16x128, !packed_bf16_8x128, !packed_bf16_8x128)
      cu_seqlens(%offsets, %offsets : memref<?xi32>, memref<?xi32>)
      outs(%out : !packed_bf16_16x128) lse(%lse : memref<16x?xf32>)
      counter(%counter : memref<1xi32>) {softcap = 50.0}
  return
}

func.func @fp8(%q: !bf16_32x128, %k: !f8E4M3FN_8x128, %v: !f8E4M3FN_8x128, %out: !bf16_32x128,
    %scale: f32) {
  swa.attention #swa.mask<causal, window = 1024>
      ins(%q, %k, %v : !bf16_32x128, !f8E4M3FN_8x128, !f8E4M3FN_8x128)
      k_scale(%scale : f32) v_scale(%scale : f32)
      outs(%out : !bf16_32x128)
  return
}

!odd = memref<?x?x16x72xbf16, strided<[?, ?, ?, 1]>>
func.func @odd_heads(%q: !odd, %k: !odd, %v: !odd, %out: !odd) {
  swa.attention #swa.mask<> ins(%q, %k, %v : !odd, !odd, !odd) outs(%out : !odd)
  return
}

!widest = memref<?x?x4x352xbf16>
func.func @widest_sums(%q: !widest, %k: !widest, %v: !widest, %out: !widest) {
  swa.attention #swa.mask<causal, window = 1024>
      ins(%q, %k, %v : !widest, !widest, !widest) outs(%out : !widest)
  return
}
