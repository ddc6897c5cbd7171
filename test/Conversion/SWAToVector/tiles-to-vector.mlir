// test/CPU/tiles.test checks the values.

// RUN: swa-opt %s --swa-convert-tiles-to-vector --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not=tensor

!a = memref<?x16xf32>
!t = tensor<16x16xf32>

// A loaded tile stays in rows, and a chain of elementwise ops shares one loop.
// CHECK-LABEL: func.func @elementwise_ops_fuse
// CHECK-NOT: vector.shuffle
// CHECK: %[[X:.+]] = arith.negf %{{.+}} : vector<16xf32>
// CHECK-NEXT: %[[Y:.+]] = math.exp2 %[[X]]
// CHECK-NEXT: vector.store %[[Y]]
// CHECK-NOT: vector.shuffle
func.func @elementwise_ops_fuse(%a: !a, %i: i32) {
  %0 = swa.load %a[%i, %i] box [16, 16] : !a -> !t
  %1 = arith.negf %0 : !t
  %2 = math.exp2 %1 : !t
  swa.store %2, %a[%i, %i] box [16, 16] : !t, !a
  return
}

// CHECK-LABEL: func.func @shared_tile_is_computed_once
// CHECK: math.exp2
// CHECK-NOT: math.exp2
func.func @shared_tile_is_computed_once(%a: !a, %i: i32) {
  %0 = swa.load %a[%i, %i] box [16, 16] : !a -> !t
  %1 = math.exp2 %0 : !t
  %2 = arith.mulf %1, %1 : !t
  swa.store %2, %a[%i, %i] box [16, 16] : !t, !a
  return
}

// Queries are transposed before the loop and sums after it; keys never are. The
// sums alternate between two buffers.
// CHECK-LABEL: func.func @sweep
// CHECK-COUNT-64: vector.shuffle
// CHECK: scf.for {{.*}} iter_args(%[[NOW:[a-z0-9]+]] = %{{[a-z_0-9]+}}, %[[NEXT:[a-z0-9]+]] = %{{[a-z_0-9]+}}) -> (memref
// CHECK-NOT: vector.shuffle
// CHECK-COUNT-8: vector.fma
// CHECK: vector.load %[[NOW]]
// CHECK: vector.store %{{.+}}, %[[NEXT]]
// CHECK-NOT: vector.shuffle
// CHECK: scf.yield %[[NEXT]], %[[NOW]]
// CHECK-COUNT-64: vector.shuffle
func.func @sweep(%a: !a, %i: i32, %n: i32) {
  %zero = arith.constant dense<0.0> : !t
  %q = swa.load %a[%i, %i] box [16, 16] : !a -> !t
  %0 = scf.for %j = %i to %n step %i iter_args(%acc = %zero) -> !t : i32 {
    %k = swa.load %a[%j, %i] box [16, 16] : !a -> !t
    %1 = swa.dot %q, %k transposed, %acc : !t, !t -> !t
    scf.yield %1 : !t
  }
  swa.store %0, %a[%i, %i] box [16, 16] : !t, !a
  return
}

// Four vectors of rows by six columns.
// CHECK-LABEL: func.func @bf16_product_multiplies_pairs
// CHECK: vector.interleave
// CHECK: %{{.+}}:24 = scf.for
// CHECK-COUNT-24: x86vector.avx512.dot
// CHECK-NEXT: scf.yield
func.func @bf16_product_multiplies_pairs(%a: !a, %i: i32, %x: bf16) {
  %zero = arith.constant dense<0.0> : tensor<64x12xf32>
  %lhs = swa.broadcast %x : bf16 -> tensor<64x4xbf16>
  %rhs = swa.broadcast %x : bf16 -> tensor<4x12xbf16>
  %0 = swa.dot %lhs, %rhs, %zero
      : tensor<64x4xbf16>, tensor<4x12xbf16> -> tensor<64x12xf32>
  swa.store %0, %a[%i, %i] box [64, 12] : tensor<64x12xf32>, !a
  return
}

// CHECK-LABEL: func.func @strided_columns_move_one_by_one
// CHECK-SAME: (%[[A:.+]]: memref
// CHECK-NOT: vector.load %[[A]]
// CHECK: memref.load %[[A]]
// CHECK: memref.store %{{.+}}, %[[A]]
func.func @strided_columns_move_one_by_one(
    %a: memref<?x16xf32, strided<[?, ?]>>, %i: i32) {
  %0 = swa.load %a[%i, %i] box [16, 16] : memref<?x16xf32, strided<[?, ?]>> -> !t
  swa.store %0, %a[%i, %i] box [16, 16] : !t, memref<?x16xf32, strided<[?, ?]>>
  return
}
