// Decoding assembles with no spill and no C75xx message.

// DEFINE: %{assemble} = swa-compile --chip=sm_90a --emit=cubin -v -o %t 2>&1
// DEFINE: %{check} = FileCheck %s --implicit-check-not=C75 \
// DEFINE:   --implicit-check-not="{{ [1-9][0-9]* bytes spill}}"

// RUN: %{assemble} %{examples}/decode.mlir | %{check}
// RUN: %{assemble} %s --entry=tree | %{check}
// RUN: %{assemble} %s --entry=large_fp8_heads | %{check}
// RUN: %{assemble} %s --entry=merging | %{check}
// RUN: %{assemble} %s --entry=runs | %{check}
// CHECK: 0 bytes spill stores

!q = memref<?x?x32x128xbf16>
!kv = memref<?x?x8x128xbf16>
!table = memref<?x?xi32>
!paths = memref<?x?x?xi32>
func.func @tree(%q: !q, %k: !kv, %v: !kv, %at: !table, %done: !table,
    %paths: !paths, %out: !q, %scratch: memref<?x?x?x32x136xf32>) {
  swa.decode #swa.mask<causal> ins(%q, %k, %v : !q, !kv, !kv)
      positions(%at : !table) tree(%done, %paths : !table, !paths)
      outs(%out : !q) partials(%scratch : memref<?x?x?x32x136xf32>)
  return
}

!large = memref<?x?x16x256xbf16>
!fp8 = memref<?x?x8x256xf8E4M3FN>
func.func @large_fp8_heads(%q: !large, %k: !fp8, %v: !fp8, %at: !table,
    %out: !large, %scratch: memref<?x?x?x16x264xf32>) {
  swa.decode #swa.mask<causal, window = 1024>
      ins(%q, %k, %v : !large, !fp8, !fp8) positions(%at : !table) ring
      outs(%out : !large) partials(%scratch : memref<?x?x?x16x264xf32>)
  return
}

func.func @merging(%q: !q, %k: !kv, %v: !kv, %at: !table, %out: !q) {
  swa.decode #swa.mask<causal, window = 1024, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) positions(%at : !table) outs(%out : !q)
  return
}

func.func @runs(%q: !q, %k: !kv, %v: !kv, %at: !table, %out: !q,
    %scratch: memref<?x?x?x32x136xf32>) {
  swa.decode #swa.mask<causal, window = 8192, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) positions(%at : !table) outs(%out : !q)
      partials(%scratch : memref<?x?x?x32x136xf32>)
  return
}
