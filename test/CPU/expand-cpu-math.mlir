// math.test checks the values.

// RUN: swa-opt %s --swa-expand-cpu-math \
// RUN:   | FileCheck %s --check-prefixes=CHECK,EXPAND --implicit-check-not="math.exp2" \
// RUN:       --implicit-check-not="math.log2" --implicit-check-not="math.tanh"
// RUN: swa-opt %s --swa-expand-cpu-math=keep-bf16 | FileCheck %s --check-prefixes=CHECK,KEEP

// CHECK-LABEL: func.func @exp2
// CHECK: math.floor
// CHECK-COUNT-5: vector.fma
// CHECK: arith.shli
func.func @exp2(%x: vector<4xf32>) -> vector<4xf32> {
  %0 = math.exp2 %x : vector<4xf32>
  return %0 : vector<4xf32>
}

// CHECK-LABEL: func.func @scalar_exp2
// CHECK-COUNT-5: vector.fma {{.+}} : vector<1xf32>
func.func @scalar_exp2(%x: f32) -> f32 {
  %0 = math.exp2 %x : f32
  return %0 : f32
}

// CHECK-LABEL: func.func @log2_and_tanh
// CHECK: math.fma
func.func @log2_and_tanh(%x: vector<4xf32>) -> vector<4xf32> {
  %0 = math.log2 %x : vector<4xf32>
  %1 = math.tanh %0 : vector<4xf32>
  return %1 : vector<4xf32>
}

// CHECK-LABEL: func.func @fp8_goes_through_f16
// CHECK: arith.bitcast %{{.+}} : vector<4xf8E4M3FN> to vector<4xi8>
// CHECK: arith.extf %{{.+}} : vector<4xf16> to vector<4xf32>
func.func @fp8_goes_through_f16(%x: vector<4xf8E4M3FN>) -> vector<4xf32> {
  %0 = arith.extf %x : vector<4xf8E4M3FN> to vector<4xf32>
  return %0 : vector<4xf32>
}

// CHECK-LABEL: func.func @to_bf16
// EXPAND: arith.bitcast %{{.+}} : vector<4xi16> to vector<4xbf16>
// KEEP: arith.truncf
func.func @to_bf16(%x: vector<4xf32>) -> vector<4xbf16> {
  %0 = arith.truncf %x : vector<4xf32> to vector<4xbf16>
  return %0 : vector<4xbf16>
}
