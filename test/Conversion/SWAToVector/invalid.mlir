// RUN: swa-opt %s --split-input-file --swa-convert-tiles-to-vector --verify-diagnostics
// RUN: not swa-opt %s --split-input-file --swa-convert-tiles-to-vector=lanes=3 2>&1 | FileCheck %s

// CHECK: 'lanes' is 3 and 'registers' is 32; expected 4, 8 or 16, and 16 or 32

// expected-error @below {{'func.func' op cannot be lowered for the CPU; expected tiles only in}}
func.func @tile_argument(%t: tensor<4x4xf32>) {
  return
}

// -----

func.func @softmax() {
  %0 = arith.constant dense<0.0> : tensor<4x1xf32>
  // expected-error @below {{'swa.softmax_finish' op cannot be lowered for the CPU}}
  %1:2 = swa.softmax_finish %0, %0 scale 1.0 : tensor<4x1xf32>, tensor<4x1xf32>
  return
}

// -----

func.func @rank() {
  // expected-error @below {{makes 'tensor<4xf32>'; expected a 2-D tile with static sizes from 1 to 4096}}
  %0 = arith.constant dense<0.0> : tensor<4xf32>
  return
}

// -----

func.func @element() {
  // expected-error @below {{makes a tile of 'i4'; expected integers or floats of 1, 8, 16, 32 or 64 bits}}
  %0 = arith.constant dense<0> : tensor<4x4xi4>
  return
}

// -----

func.func @several_values() {
  // expected-error @below {{is a tile of several values; expected a splat}}
  %0 = arith.constant dense<[[1.0, 2.0]]> : tensor<1x2xf32>
  return
}

// -----

func.func @narrow_product() {
  %x = arith.constant dense<0.0> : tensor<4x4xf16>
  %acc = arith.constant dense<0.0> : tensor<4x4xf32>
  // expected-error @below {{multiplies 'tensor<4x4xf16>'; expected what 'swa-widen-dots' leaves}}
  %0 = swa.dot %x, %x, %acc : tensor<4x4xf16>, tensor<4x4xf16> -> tensor<4x4xf32>
  return
}
