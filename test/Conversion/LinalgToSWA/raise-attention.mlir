// RUN: swa-opt %s --swa-raise-attention --canonicalize --verify-diagnostics | FileCheck %s

// One head of three queries and four keys, with `linalg.softmax`.

!q = tensor<3x8xf32>
!kv = tensor<4x8xf32>
!s = tensor<3x4xf32>
#k_transposed = [affine_map<(i, j, d) -> (i, d)>, affine_map<(i, j, d) -> (j, d)>,
                 affine_map<(i, j, d) -> (i, j)>]

// CHECK-LABEL: func.func @everything
// CHECK: swa.attention #swa.mask<> layout bhsd
func.func @everything(%q: !q, %k: !kv, %v: !kv) -> !q {
  %bias = arith.constant dense<[
      [0.0, 0.0, 0.0, 0.0],
      [0.0, 0.0, 0.0, 0.0],
      [0.0, 0.0, 0.0, 0.0]]> : !s
  %zero = arith.constant dense<0.0> : !s
  %init = arith.constant dense<0.0> : !q
  %0 = linalg.matmul indexing_maps = #k_transposed ins(%q, %k : !q, !kv) outs(%zero : !s) -> !s
  %1 = linalg.add ins(%0, %bias : !s, !s) outs(%zero : !s) -> !s
  %2 = linalg.softmax dimension(1) ins(%1 : !s) outs(%zero : !s) -> !s
  %3 = linalg.matmul ins(%2, %v : !s, !kv) outs(%init : !q) -> !q
  return %3 : !q
}

// CHECK-LABEL: func.func @sink_tokens_without_causality
// CHECK: swa.attention #swa.mask<lookahead = 0, sink_tokens = 2>
func.func @sink_tokens_without_causality(%q: !q, %k: !kv, %v: !kv) -> !q {
  %bias = arith.constant dense<[
      [0.0, 0.0, 0xFF800000, 0xFF800000],
      [0.0, 0.0, 0xFF800000, 0xFF800000],
      [0.0, 0.0, 0.0, 0xFF800000]]> : !s
  %zero = arith.constant dense<0.0> : !s
  %init = arith.constant dense<0.0> : !q
  %0 = linalg.matmul indexing_maps = #k_transposed ins(%q, %k : !q, !kv) outs(%zero : !s) -> !s
  %1 = linalg.add ins(%0, %bias : !s, !s) outs(%zero : !s) -> !s
  %2 = linalg.softmax dimension(1) ins(%1 : !s) outs(%zero : !s) -> !s
  %3 = linalg.matmul ins(%2, %v : !s, !kv) outs(%init : !q) -> !q
  return %3 : !q
}

// CHECK-LABEL: func.func @open_to_the_right
// CHECK: swa.attention #swa.mask<window = 1>
func.func @open_to_the_right(%q: !q, %k: !kv, %v: !kv) -> !q {
  %bias = arith.constant dense<[
      [0xFF800000, 0.0, 0.0, 0.0],
      [0xFF800000, 0xFF800000, 0.0, 0.0],
      [0xFF800000, 0xFF800000, 0xFF800000, 0.0]]> : !s
  %zero = arith.constant dense<0.0> : !s
  %init = arith.constant dense<0.0> : !q
  %0 = linalg.matmul indexing_maps = #k_transposed ins(%q, %k : !q, !kv) outs(%zero : !s) -> !s
  %1 = linalg.add ins(%0, %bias : !s, !s) outs(%zero : !s) -> !s
  %2 = linalg.softmax dimension(1) ins(%1 : !s) outs(%zero : !s) -> !s
  %3 = linalg.matmul ins(%2, %v : !s, !kv) outs(%init : !q) -> !q
  return %3 : !q
}

// CHECK-LABEL: func.func @hole
// CHECK-NOT: swa.attention
// CHECK: linalg.softmax
func.func @hole(%q: !q, %k: !kv, %v: !kv) -> !q {
  %bias = arith.constant dense<[
      [0.0, 0xFF800000, 0xFF800000, 0xFF800000],
      [0.0, 0.0, 0xFF800000, 0xFF800000],
      [0xFF800000, 0.0, 0xFF800000, 0.0]]> : !s
  %zero = arith.constant dense<0.0> : !s
  %init = arith.constant dense<0.0> : !q
  %0 = linalg.matmul indexing_maps = #k_transposed ins(%q, %k : !q, !kv) outs(%zero : !s) -> !s
  %1 = linalg.add ins(%0, %bias : !s, !s) outs(%zero : !s) -> !s
  %2 = linalg.softmax dimension(1) ins(%1 : !s) outs(%zero : !s) -> !s
  // expected-remark @below {{not raised to attention: the mask is not a window with sink tokens}}
  %3 = linalg.matmul ins(%2, %v : !s, !kv) outs(%init : !q) -> !q
  return %3 : !q
}

// CHECK-LABEL: func.func @empty_row
// CHECK-NOT: swa.attention
// CHECK: linalg.softmax
func.func @empty_row(%q: !q, %k: !kv, %v: !kv) -> !q {
  %bias = arith.constant dense<[
      [0xFF800000, 0xFF800000, 0xFF800000, 0xFF800000],
      [0.0, 0xFF800000, 0xFF800000, 0xFF800000],
      [0.0, 0.0, 0xFF800000, 0xFF800000]]> : !s
  %zero = arith.constant dense<0.0> : !s
  %init = arith.constant dense<0.0> : !q
  %0 = linalg.matmul indexing_maps = #k_transposed ins(%q, %k : !q, !kv) outs(%zero : !s) -> !s
  %1 = linalg.add ins(%0, %bias : !s, !s) outs(%zero : !s) -> !s
  %2 = linalg.softmax dimension(1) ins(%1 : !s) outs(%zero : !s) -> !s
  // expected-remark @below {{not raised to attention: query 0 sees no key, which gives NaN and not zeros}}
  %3 = linalg.matmul ins(%2, %v : !s, !kv) outs(%init : !q) -> !q
  return %3 : !q
}

// CHECK-LABEL: func.func @finite_bias
// CHECK-NOT: swa.attention
// CHECK: linalg.softmax
func.func @finite_bias(%q: !q, %k: !kv, %v: !kv) -> !q {
  %bias = arith.constant dense<[
      [0.0, 0.0, -1.0e30, -1.0e30],
      [0.0, 0.0, 0.0, -1.0e30],
      [0.0, 0.0, 0.0, 0.0]]> : !s
  %zero = arith.constant dense<0.0> : !s
  %init = arith.constant dense<0.0> : !q
  %0 = linalg.matmul indexing_maps = #k_transposed ins(%q, %k : !q, !kv) outs(%zero : !s) -> !s
  %1 = linalg.add ins(%0, %bias : !s, !s) outs(%zero : !s) -> !s
  %2 = linalg.softmax dimension(1) ins(%1 : !s) outs(%zero : !s) -> !s
  // expected-remark @below {{not raised to attention: the mask adds something other than 0 or -inf to query 0}}
  %3 = linalg.matmul ins(%2, %v : !s, !kv) outs(%init : !q) -> !q
  return %3 : !q
}

// CHECK-LABEL: func.func @unknown_mask
// CHECK-NOT: swa.attention
// CHECK: linalg.softmax
func.func @unknown_mask(%q: !q, %k: !kv, %v: !kv, %bias: !s) -> !q {
  %zero = arith.constant dense<0.0> : !s
  %init = arith.constant dense<0.0> : !q
  %0 = linalg.matmul indexing_maps = #k_transposed ins(%q, %k : !q, !kv) outs(%zero : !s) -> !s
  %1 = linalg.add ins(%0, %bias : !s, !s) outs(%zero : !s) -> !s
  %2 = linalg.softmax dimension(1) ins(%1 : !s) outs(%zero : !s) -> !s
  // expected-remark @below {{not raised to attention: the mask is not a function of constants}}
  %3 = linalg.matmul ins(%2, %v : !s, !kv) outs(%init : !q) -> !q
  return %3 : !q
}

// CHECK-LABEL: func.func @softmax_over_queries
// CHECK-NOT: swa.attention
// CHECK: linalg.softmax
func.func @softmax_over_queries(%q: !q, %k: !kv, %v: !kv) -> !q {
  %bias = arith.constant dense<[
      [0.0, 0.0, 0.0, 0.0],
      [0.0, 0.0, 0.0, 0.0],
      [0.0, 0.0, 0.0, 0.0]]> : !s
  %zero = arith.constant dense<0.0> : !s
  %init = arith.constant dense<0.0> : !q
  %0 = linalg.matmul indexing_maps = #k_transposed ins(%q, %k : !q, !kv) outs(%zero : !s) -> !s
  %1 = linalg.add ins(%0, %bias : !s, !s) outs(%zero : !s) -> !s
  %2 = linalg.softmax dimension(0) ins(%1 : !s) outs(%zero : !s) -> !s
  // expected-remark @below {{not raised to attention: the weights are not a softmax over the keys}}
  %3 = linalg.matmul ins(%2, %v : !s, !kv) outs(%init : !q) -> !q
  return %3 : !q
}

// CHECK-LABEL: func.func @sum_does_not_start_at_zero
// CHECK-NOT: swa.attention
// CHECK: linalg.softmax
func.func @sum_does_not_start_at_zero(%q: !q, %k: !kv, %v: !kv) -> !q {
  %bias = arith.constant dense<[
      [0.0, 0.0, 0.0, 0.0],
      [0.0, 0.0, 0.0, 0.0],
      [0.0, 0.0, 0.0, 0.0]]> : !s
  %zero = arith.constant dense<0.0> : !s
  %init = arith.constant dense<1.0> : !q
  %0 = linalg.matmul indexing_maps = #k_transposed ins(%q, %k : !q, !kv) outs(%zero : !s) -> !s
  %1 = linalg.add ins(%0, %bias : !s, !s) outs(%zero : !s) -> !s
  %2 = linalg.softmax dimension(1) ins(%1 : !s) outs(%zero : !s) -> !s
  // expected-remark @below {{not raised to attention: the weights are not a softmax over the keys}}
  %3 = linalg.matmul ins(%2, %v : !s, !kv) outs(%init : !q) -> !q
  return %3 : !q
}

// CHECK-LABEL: func.func @dynamic
// CHECK: linalg.softmax
func.func @dynamic(%s: tensor<?x4xf32>, %v: !kv, %init: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %0 = linalg.softmax dimension(1) ins(%s : tensor<?x4xf32>) outs(%s : tensor<?x4xf32>) -> tensor<?x4xf32>
  // expected-remark @below {{not raised to attention: its shapes are dynamic}}
  %1 = linalg.matmul ins(%0, %v : tensor<?x4xf32>, !kv) outs(%init : tensor<?x8xf32>) -> tensor<?x8xf32>
  return %1 : tensor<?x8xf32>
}

// CHECK-LABEL: func.func @given_scores
// CHECK: linalg.softmax
func.func @given_scores(%s: !s, %v: !kv) -> !q {
  %init = arith.constant dense<0.0> : !q
  %0 = linalg.softmax dimension(1) ins(%s : !s) outs(%s : !s) -> !s
  // expected-remark @below {{not raised to attention: the scores are not a scaled, masked matrix product}}
  %1 = linalg.matmul ins(%0, %v : !s, !kv) outs(%init : !q) -> !q
  return %1 : !q
}
