// RUN: swa-opt %s --canonicalize | FileCheck %s

!q = memref<1x4x2x8xf16>
!kv = memref<1x10x2x8xf16>
!any = memref<1x?x2x8xf16>

// CHECK-LABEL: func.func @bounds_that_hide_nothing
// CHECK-NEXT: #swa.mask<causal>
// CHECK-NEXT: #swa.mask<causal, window = 9, sink_tokens = 2>
// CHECK-NEXT: #swa.mask<window = [9, none], lookahead = [none, 2]>
func.func @bounds_that_hide_nothing(%q: !q, %kv: !kv, %out: !q) {
  swa.attention #swa.mask<causal, window = 10, sink_tokens = 2>
      ins(%q, %kv, %kv : !q, !kv, !kv) outs(%out : !q)
  swa.attention #swa.mask<causal, window = 9, sink_tokens = 2>
      ins(%q, %kv, %kv : !q, !kv, !kv) outs(%out : !q)
  swa.attention #swa.mask<window = [9, 10], lookahead = [3, 2]>
      ins(%q, %kv, %kv : !q, !kv, !kv) outs(%out : !q)
  return
}

// The queries are at 20 to 23, or at -3 to 0.
// CHECK-LABEL: func.func @bounds_follow_q_start
// CHECK: #swa.mask<window = [23, none]>
// CHECK-NEXT: #swa.mask<lookahead = [11, none]>
// CHECK-NEXT: #swa.mask<window = 1000>
func.func @bounds_follow_q_start(%q: !q, %kv: !kv, %out: !q, %unknown: index) {
  %late = arith.constant 20 : index
  %early = arith.constant -3 : index
  swa.attention #swa.mask<window = [23, 24]>
      ins(%q, %kv, %kv : !q, !kv, !kv) q_start(%late : index) outs(%out : !q)
  swa.attention #swa.mask<lookahead = [11, 12]>
      ins(%q, %kv, %kv : !q, !kv, !kv) q_start(%early : index) outs(%out : !q)
  swa.attention #swa.mask<window = 1000>
      ins(%q, %kv, %kv : !q, !kv, !kv) q_start(%unknown : index) outs(%out : !q)
  return
}

// CHECK-LABEL: func.func @uniform_lists
// CHECK-NEXT: #swa.mask<window = 1000>
// CHECK-NEXT: #swa.mask<chunk = 4, sink_tokens = 2>
func.func @uniform_lists(%x: !any, %out: !any) {
  swa.attention #swa.mask<window = [1000, 1000], sink_tokens = [0, 0]>
      ins(%x, %x, %x : !any, !any, !any) outs(%out : !any)
  swa.attention #swa.mask<window = none, chunk = 4, sink_tokens = [2, 2]>
      ins(%x, %x, %x : !any, !any, !any) outs(%out : !any)
  return
}

!t = tensor<1x4x2x8xf16>
!lse = tensor<1x2x4xf32>

// CHECK-LABEL: func.func @idle_operands_and_unused_lse
// CHECK: %[[TWO:.+]] = arith.constant 2.0
// CHECK-NEXT: %[[OUT:.+]] = swa.attention #swa.mask<> ins({{[^)]*}}) v_scale(%[[TWO]] : f32) outs({{[^)]*}}) {kept}
// CHECK-NEXT: return %[[OUT]]
func.func @idle_operands_and_unused_lse(%x: !t, %lse: !lse) -> !t {
  %zero = arith.constant 0 : index
  %none = arith.constant dense<0xFF800000> : tensor<2xf32>
  %one = arith.constant 1.0 : f32
  %two = arith.constant 2.0 : f32
  %0:2 = swa.attention #swa.mask<> ins(%x, %x, %x : !t, !t, !t)
      kv_first(%zero : index) sink_logits(%none : tensor<2xf32>)
      k_scale(%one : f32) v_scale(%two : f32)
      outs(%x : !t) lse(%lse : !lse) {kept} -> !t, !lse
  return %0#0 : !t
}
