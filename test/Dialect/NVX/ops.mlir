// RUN: swa-opt %s --verify-roundtrip --canonicalize | FileCheck %s

// CHECK-LABEL: func.func @wgmma
// CHECK-SAME: (%[[A:.+]]: vector<4xi32>, %[[D:.+]]: i64)
// CHECK: %[[SUM:.+]] = nvx.wgmma f16 %[[D]], %[[D]] : i64 -> vector<8xf32>
// CHECK: nvx.wgmma bf16 %[[A]], %[[D]], %[[SUM]] {b_n_major} : vector<4xi32> -> vector<8xf32>
func.func @wgmma(%a: vector<4xi32>, %d: i64) {
  %0 = nvx.wgmma f16 %d, %d : i64 -> vector<8xf32>
  %1 = nvx.wgmma bf16 %a, %d, %0 {b_n_major} : vector<4xi32> -> vector<8xf32>
  return
}

// CHECK-LABEL: func.func @unused_pin_stays
// CHECK: nvx.pin %{{.+}} : vector<4xi32>
func.func @unused_pin_stays(%a: vector<4xi32>) {
  %0 = nvx.pin %a : vector<4xi32>
  return
}
