// RUN: swa-opt %s --split-input-file --verify-diagnostics

func.func @grid_arguments(%n: i32) {
  // expected-error @below {{expected an i32 argument for each of the 1 sizes and for the member}}
  swa.grid (%i, %j) in (%n) team %member of 1 {}
  return
}

// -----

func.func @empty_team() {
  // expected-error @below {{attribute 'team' failed to satisfy constraint}}
  swa.grid () in () team %member of 0 {}
  return
}

// -----

func.func @nested_grid() {
  // expected-error @below {{is inside another grid}}
  swa.grid () in () team %a of 1 { swa.grid () in () team %b of 1 {} }
  return
}

// -----

func.func @load_rank(%a: memref<8x8xf32>, %i: i32) {
  // expected-error @below {{has 1 indices and a box of rank 2; expected the array's rank, 2}}
  %0 = swa.load %a[%i] box [4, 4]
      : memref<8x8xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @load_type(%a: memref<8x8xf32>, %i: i32) {
  // expected-error @below {{tile holds 'f16'; expected 'f32'}}
  %0 = swa.load %a[%i, %i] box [4, 4]
      : memref<8x8xf32> -> tensor<4x4xf16>
  return
}

// -----

func.func @load_columns(%a: memref<8x8xf32>, %i: i32) {
  // expected-error @below {{box has 2 columns; expected the tile's 4}}
  %0 = swa.load %a[%i, %i] box [4, 2]
      : memref<8x8xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @load_rows(%a: memref<8x8xf32>, %i: i32) {
  // expected-error @below {{box is [5, 4]; expected positive sizes that fit}}
  %0 = swa.load %a[%i, %i] box [5, 4]
      : memref<8x8xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @empty_box(%a: memref<8x8xf32>, %i: i32) {
  // expected-error @below {{box is [0, 4]; expected positive sizes that fit}}
  %0 = swa.load %a[%i, %i] box [0, 4]
      : memref<8x8xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @bounded_columns(%a: memref<8x8xf32>, %i: i32) {
  // expected-error @below {{is bounded along dimension 1; expected one of the 1 that give rows}}
  %0 = swa.load %a[%i, %i] box [4, 4] within %i to %i along 1
      : memref<8x8xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @dim_without_bounds(%a: memref<8x8xf32>, %i: i32) {
  // expected-error @below {{takes all of 'begin', 'end' and 'dim' or none}}
  %0 = swa.load %a[%i, %i] box [4, 4] {dim = 0}
      : memref<8x8xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @store_rows(%a: memref<8x8xf32>, %i: i32, %t: tensor<4x4xf32>) {
  // expected-error @below {{box is [5, 4]; expected positive sizes that fit}}
  swa.store %t, %a[%i, %i] box [5, 4] : tensor<4x4xf32>, memref<8x8xf32>
  return
}

// -----

func.func @gather_rank(%a: memref<8x8xf32>, %i: tensor<4x1xi32>) {
  // expected-error @below {{has 1 indices; expected one for each of its array's 2 dimensions}}
  %0 = swa.gather %a[%i] : memref<8x8xf32>, tensor<4x1xi32> -> tensor<4x1xf32>
  return
}

// -----

func.func @gather_shape(%a: memref<8xf32>, %i: tensor<4x1xi32>) {
  // expected-error @below {{has an index of 'tensor<4x1xi32>'; expected the rows of 'tensor<2x1xf32>'}}
  %0 = swa.gather %a[%i] : memref<8xf32>, tensor<4x1xi32> -> tensor<2x1xf32>
  return
}

// -----

func.func @concat_columns(%t: tensor<4x2xf32>) {
  // expected-error @below {{a part has 2 columns; expected 4}}
  %0 = swa.concat %t : tensor<4x2xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @concat_rows(%t: tensor<4x4xf32>) {
  // expected-error @below {{parts have 4 rows; expected 8}}
  %0 = swa.concat %t : tensor<4x4xf32> -> tensor<8x4xf32>
  return
}

// -----

func.func @slice_rows(%t: tensor<4x4xf32>, %i: i32) {
  // expected-error @below {{expected the columns of 'tensor<4x4xf32>' and no more rows}}
  %0 = swa.slice %t[%i * 2] : tensor<4x4xf32> -> tensor<8x4xf32>
  return
}

// -----

func.func @dot_depth(%a: tensor<4x2xf32>, %c: tensor<4x4xf32>) {
  // expected-error @below {{'lhs' has 2 columns; expected the 4 rows of 'rhs'}}
  %0 = swa.dot %a, %a, %c : tensor<4x2xf32>, tensor<4x2xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @dot_sum(%a: tensor<4x2xf32>) {
  // expected-error @below {{'acc' is 'tensor<4x2xf32>'; expected 4x4}}
  %0 = swa.dot %a, %a transposed, %a
      : tensor<4x2xf32>, tensor<4x2xf32> -> tensor<4x2xf32>
  return
}

// -----

func.func @broadcast_source(%t: tensor<4x2xf32>) {
  // expected-error @below {{source is 'tensor<4x2xf32>'; expected a scalar or 4x1}}
  %0 = swa.broadcast %t : tensor<4x2xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @reduce_columns(%t: tensor<4x8xf32>) {
  // expected-error @below {{expected the rows of 'tensor<4x8xf32>' and a divisor of its columns}}
  %0 = swa.reduce add %t : tensor<4x8xf32> -> tensor<4x3xf32>
  return
}

// -----

func.func @mask_counts(%s: tensor<4x4xf32>, %b: tensor<4x1xi32>) {
  // expected-error @below {{expected as many ends as beginnings}}
  %0 = swa.mask %s from (%b) to () : tensor<4x4xf32>
  return
}

// -----

func.func @mask_bound(%s: tensor<4x4xf32>, %b: tensor<4x2xi32>) {
  // expected-error @below {{a bound is 'tensor<4x2xi32>'; expected 4x1}}
  %0 = "swa.mask"(%s, %b, %b)
      : (tensor<4x4xf32>, tensor<4x2xi32>, tensor<4x2xi32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @mask_scores(%s: tensor<4xf32>) {
  // expected-error @below {{scores are 'tensor<4xf32>'; expected a 2-D tile}}
  %0 = swa.mask %s from () to () : tensor<4xf32>
  return
}

// -----

func.func @step_sum(
    %s: tensor<4x4xf32>, %m: tensor<4x1xf32>, %l: tensor<4x3xf32>) {
  // expected-error @below {{'sum' is 'tensor<4x3xf32>'; expected the rows of 'tensor<4x4xf32>'}}
  %0:4 = swa.softmax_step %s, %m, %l scale 1.0
      : tensor<4x4xf32>, tensor<4x1xf32>, tensor<4x3xf32>
  return
}

// -----

func.func @step_scale(%m: tensor<4x1xf32>) {
  // expected-error @below {{expected a positive number in f32's range}}
  %0:4 = swa.softmax_step %m, %m, %m scale -1.0
      : tensor<4x1xf32>, tensor<4x1xf32>, tensor<4x1xf32>
  return
}

// -----

func.func @finish_max(%m: tensor<4x2xf32>) {
  // expected-error @below {{'max' is 'tensor<4x2xf32>'; expected one column and the 4 rows of 'sum'}}
  %0:2 = swa.softmax_finish %m, %m scale 1.0 : tensor<4x2xf32>, tensor<4x2xf32>
  return
}

// -----

func.func @huge_team() {
  // expected-error @+1 {{has a 'team' of 4294967296; expected at most 1024}}
  swa.grid () in () team %member of 4294967296 {
  }
  return
}

// -----

func.func @stack_outside_grid(%t: tensor<64x64xf16>) {
  // expected-error @below {{is not in a grid}}
  %0 = swa.stack %t : tensor<64x64xf16> -> tensor<64x64xf16>
  return
}

// -----

func.func @stack_of_another_team(%t: tensor<64x64xf16>) {
  swa.grid () in () team %member of 3 {
    // expected-error @below {{expected 'tensor<192x64xf16>' for a team of 3}}
    %0 = swa.stack %t : tensor<64x64xf16> -> tensor<128x64xf16>
  }
  return
}

// -----

func.func @narrow_columns(%t: tensor<64x128xf16>, %i: i32) {
  // expected-error @below {{expected all rows, and columns in multiples of 64}}
  %0 = swa.slice %t columns[%i * 32] : tensor<64x128xf16> -> tensor<64x64xf16>
  return
}

// -----

func.func @transposed_lhs(%a: tensor<16x8xf16>, %b: tensor<8x8xf16>, %c: tensor<8x8xf32>) {
  // expected-error @below {{'lhs' has 16 columns; expected the 8 rows of 'rhs'}}
  %0 = swa.dot %a transposed, %b, %c : tensor<16x8xf16>, tensor<8x8xf16> -> tensor<8x8xf32>
  return
}

// -----

func.func @counter_rank(%t: tensor<8x8xf32>, %a: memref<8x8xf32>, %turns: memref<2x2xi32>,
                        %i: i32, %first: i1) {
  // expected-error @below {{has 1 indices for its counter; expected 2}}
  swa.accumulate %t, %a[%i, %i] box [8, 8] turn %i of %turns[%i] first %first
      : tensor<8x8xf32>, memref<8x8xf32>, memref<2x2xi32>
  return
}
