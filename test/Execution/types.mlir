// Element types, head sizes and layouts.

!q = memref<?x?x4x64xbf16>
!e4m3 = memref<?x?x2x64xf8E4M3FN>

// RUN: %{verify} %s --entry=e4m3 --sizes=batch=1,q_len=70,kv_len=150
func.func @e4m3(%q: !q, %k: !e4m3, %v: !e4m3, %out: !q,
    %ks: f32, %vs: memref<2xf32>) {
  swa.attention #swa.mask<causal, window = 90>
      ins(%q, %k, %v : !q, !e4m3, !e4m3)
      k_scale(%ks : f32) v_scale(%vs : memref<2xf32>)
      outs(%out : !q)
  return
}

!half = memref<?x?x2x128xf16>
!e5m2 = memref<?x?x2x128xf8E5M2>

// RUN: %{verify} %s --entry=e5m2 --sizes=batch=1,q_len=70,kv_len=150
func.func @e5m2(%q: !half, %k: !e5m2, %v: !e5m2, %out: !half) {
  swa.attention #swa.mask<causal>
      ins(%q, %k, %v : !half, !e5m2, !e5m2)
      outs(%out : !half)
  return
}

!five = memref<?x5x?x72xf16, strided<[?, ?, ?, 1]>>
!one = memref<?x1x?x72xf16, strided<[?, ?, ?, 1]>>

// RUN: %{verify} %s --entry=odd_group --sizes=batch=2,q_len=77,kv_len=130 --order=bshd
// RUN: %{verify} %s --entry=odd_group --sizes=batch=2,q_len=77,kv_len=130 --order=bhsd
func.func @odd_group(%q: !five, %k: !one, %v: !one, %out: !five) {
  swa.attention #swa.mask<causal, window = 60> layout bhsd
      ins(%q, %k, %v : !five, !one, !one)
      outs(%out : !five)
  return
}

!narrow = memref<?x?x1x8xbf16>
!wide = memref<?x?x1x512xbf16>

// RUN: %{verify} %s --entry=head_sizes --sizes=batch=1,q_len=70,kv_len=70
func.func @head_sizes(%q: !narrow, %k: !narrow, %v: !wide, %out: !wide) {
  swa.attention #swa.mask<causal>
      ins(%q, %k, %v : !narrow, !narrow, !wide)
      outs(%out : !wide)
  return
}
