// `--verify` can fail. At window 1024 in bf16, one key is a thousandth of a
// row's weight and a quarter of the type's precision, yet it shows.

// DEFINE: %{run} = swa-run %s --verify --reference=right --sizes=batch=1
// RUN: %{run} --entry=right | FileCheck %s --check-prefix=PASS
// RUN: not %{run} --entry=window_too_wide | FileCheck %s --check-prefix=ROW
// RUN: not %{run} --entry=window_too_narrow | FileCheck %s --check-prefix=ROW
// RUN: not %{run} --entry=sink_tokens_dropped | FileCheck %s --check-prefix=ROW
// RUN: not %{run} --entry=lse_unwritten | FileCheck %s --check-prefix=LSE

// PASS: sizes: batch=1 q_len=2125 kv_len=2125
// PASS: out: largest error {{[^ ]+}}, bound {{[^ ]+}}; worst row's error {{[^ ]+}}, bound {{[^ ]+$}}
// PASS: lse: largest error {{[^ ]+}}, bound {{[^ ]+$}}
// PASS: verify: PASS

// ROW: out: {{.*}} worst row's error {{.*}} (exceeded at [0, {{[0-9]+}}, {{[01]}}, 0])
// ROW: verify: FAIL

// LSE: lse: {{.*}}; 4250 elements are NaN or unwritten
// LSE: verify: FAIL

// A NaN fails even in rows that the sample leaves out.
// RUN: not %{run} --entry=lse_unwritten --verify-rows=8 | FileCheck %s --check-prefix=LSE
// RUN: %{run} --entry=right --verify-rows=8 | FileCheck %s --check-prefix=SAMPLE
// SAMPLE: rows: 8 of 2125 (the first, the last and random ones)

// `--poison` reaches the first key that the reference does not see.
// RUN: not swa-run %s --verify --reference=right --entry=window_too_wide --poison \
// RUN:   --sizes=batch=1,q_len=1,kv_len=2000 | FileCheck %s --check-prefix=POISON
// POISON: out: {{.*}}; 256 elements are NaN or unwritten

!q = memref<?x?x2x128xbf16>
!kv = memref<?x?x1x128xbf16>
!lse = memref<?x2x?xf32>

func.func @right(%q: !q, %k: !kv, %v: !kv, %out: !q, %lse: !lse) {
  swa.attention #swa.mask<causal, window = 1024, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q) lse(%lse : !lse)
  return
}

func.func @window_too_wide(%q: !q, %k: !kv, %v: !kv, %out: !q, %lse: !lse) {
  swa.attention #swa.mask<causal, window = 1025, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q) lse(%lse : !lse)
  return
}

func.func @window_too_narrow(%q: !q, %k: !kv, %v: !kv, %out: !q, %lse: !lse) {
  swa.attention #swa.mask<causal, window = 1023, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q) lse(%lse : !lse)
  return
}

func.func @sink_tokens_dropped(%q: !q, %k: !kv, %v: !kv, %out: !q, %lse: !lse) {
  swa.attention #swa.mask<causal, window = 1024>
      ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q) lse(%lse : !lse)
  return
}

func.func @lse_unwritten(%q: !q, %k: !kv, %v: !kv, %out: !q, %lse: !lse) {
  swa.attention #swa.mask<causal, window = 1024, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv) outs(%out : !q)
  return
}
