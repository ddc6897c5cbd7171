// RUN: swa-opt %s --split-input-file --verify-diagnostics

func.func @ragged_sums(%d: i64) {
  // expected-error @below {{has 6 sums per thread; expected a multiple of 4 up to 128}}
  %0 = nvx.wgmma f16 %d, %d : i64 -> vector<6xf32>
  return
}

// -----

func.func @many_sums(%d: i64) {
  // expected-error @below {{has 132 sums per thread; expected a multiple of 4 up to 128}}
  %0 = nvx.wgmma f16 %d, %d : i64 -> vector<132xf32>
  return
}

// -----

func.func @element_type(%d: i64) {
  // expected-error @below {{attribute 'element_type' failed to satisfy constraint}}
  %0 = nvx.wgmma f32 %d, %d : i64 -> vector<4xf32>
  return
}

// -----

func.func @transposed_registers(%a: vector<4xi32>, %d: i64) {
  // expected-error @below {{has 'a_m_major'; expected a descriptor for 'a'}}
  %0 = nvx.wgmma f16 %a, %d {a_m_major} : vector<4xi32> -> vector<4xf32>
  return
}
