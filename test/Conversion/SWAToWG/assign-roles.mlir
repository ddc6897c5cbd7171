// RUN: swa-opt %s --swa-outline-grids --swa-assign-roles --split-input-file --verify-diagnostics | FileCheck %s

!array = memref<?x64xf16>
!tile = tensor<64x64xf16>
!sums = tensor<64x64xf32>

// CHECK-LABEL: gpu.func @swa_own_and_shared_tiles
// CHECK:         %[[OWN:.+]] = wg.ring stages 2 dealt
// CHECK:         %[[SHARED:.+]] = wg.ring stages 5 :
// CHECK-NOT:     wg.ring stages
// CHECK:         wg.roles producers {
// CHECK:           wg.acquire %[[OWN]]
// CHECK-NOT:       wg.acquire
// CHECK:         }, {
// CHECK:           wg.acquire %[[SHARED]]
// CHECK:         }, {
// CHECK:           %[[RESULT:.+]] = wg.receive %[[OWN]]
// CHECK:           wg.store %[[RESULT]]
// CHECK:         } consumers 2 {
// CHECK:           scf.if
// CHECK:             %[[LHS:.+]] = wg.receive %[[OWN]]
// CHECK:             %[[RHS:.+]] = wg.receive %[[SHARED]]
// CHECK-DAG:         wg.wait %[[LHS]]
// CHECK-DAG:         wg.wait %[[RHS]]
// CHECK:             wg.take_turn
// CHECK-NEXT:        wg.mma %[[LHS]], %[[RHS]] :
// CHECK-NEXT:        wg.pass_turn
// CHECK-NEXT:        wg.await
// CHECK-NEXT:        wg.release %[[RHS]]
// CHECK:             wg.write %{{.+}} into %[[LHS]]
// CHECK-NEXT:        wg.release %[[LHS]]
// A member that sits the point out only passes things on.
// CHECK:           } else {
// CHECK:             wg.take_turn
// CHECK-NEXT:        wg.pass_turn
// CHECK-NEXT:        wg.release
// CHECK-NEXT:        wg.release
func.func @own_and_shared_tiles(%a: !array, %b: !array, %c: !array, %n: i32) {
  swa.grid (%i) in (%n) team %member of 2 attributes {schedule = #swa.schedule<
      stages = 5, query_stages = 2, take_turns = true, in_place = true>} {
    %zeros = arith.constant dense<0.0> : !sums
    %lhs = swa.load %a[%member, %i] box [64, 64] : !array -> !tile
    %rhs = swa.load %b[%i, %i] box [64, 64] : !array -> !tile
    %product = swa.dot %lhs, %rhs, %zeros : !tile, !tile -> !sums
    %narrow = arith.truncf %product : !sums to !tile
    swa.store %narrow, %c[%member, %i] box [64, 64] : !tile, !array
  }
  return
}

// CHECK-LABEL: gpu.func @swa_fp8_is_widened_by_a_producer
// CHECK:         wg.copy %{{.+}} into %{{.+}} at 0 : memref<?x64xf8E4M3FN>
// CHECK:         }, {
// CHECK:         wg.convert
// CHECK:         } consumers 1 {
// CHECK-NOT:       arith.extf
// CHECK:           wg.mma
func.func @fp8_is_widened_by_a_producer(%b: memref<?x64xf8E4M3FN>, %n: i32) {
  swa.grid (%i) in (%n) team %member of 1 {
    %ones = arith.constant dense<1.0> : !tile
    %zeros = arith.constant dense<0.0> : !sums
    %bytes = swa.load %b[%i, %i] box [64, 64] : memref<?x64xf8E4M3FN> -> tensor<64x64xf8E4M3FN>
    %rhs = arith.extf %bytes : tensor<64x64xf8E4M3FN> to !tile
    %product = swa.dot %ones, %rhs, %zeros : !tile, !tile -> !sums
  }
  return
}

// -----

func.func @members_part_ways(%a: memref<?x64xf16>, %n: i32) {
  swa.grid (%i) in (%n) team %member of 2 {
    scf.for %j = %member to %n step %n : i32 {
      // expected-error @below {{is inside 'scf.for', which depends on the member or on a tile; expected one path}}
      %tile = swa.load %a[%j, %j] box [64, 64] : memref<?x64xf16> -> tensor<64x64xf16>
    }
  }
  return
}

// -----

!tile = tensor<64x64xf16>
func.func @computed_right_factor(%n: i32) {
  swa.grid (%i) in (%n) team %member of 1 {
    %ones = arith.constant dense<1.0> : !tile
    %zeros = arith.constant dense<0.0> : tensor<64x64xf32>
    // expected-error @below {{needs its right factor in shared memory}}
    %product = swa.dot %ones, %ones, %zeros : !tile, !tile -> tensor<64x64xf32>
  }
  return
}

// -----

!tile = tensor<64x64xf16>
func.func @loop_changes_kind_of_tile(%a: memref<?x64xf16>, %n: i32) {
  swa.grid (%i) in (%n) team %member of 1 {
    %first = swa.load %a[%i, %i] box [64, 64] : memref<?x64xf16> -> !tile
    // expected-error @below {{starts with a loaded tile; expected each step to yield one that is loaded alike}}
    %last = scf.for %j = %i to %n step %n iter_args(%tile = %first) -> !tile : i32 {
      %twice = arith.addf %tile, %tile : !tile
      scf.yield %twice : !tile
    }
  }
  return
}

// -----

!tile = tensor<64x64xf16>
func.func @used_after_handing_on(%a: memref<?x64xf16>, %n: i32) {
  swa.grid (%i) in (%n) team %member of 1 {
    // expected-error @below {{a loaded tile is used after a loop has taken it over}}
    %first = swa.load %a[%i, %i] box [64, 64] : memref<?x64xf16> -> !tile
    %last = scf.for %j = %i to %n step %n iter_args(%tile = %first) -> !tile : i32 {
      scf.yield %tile : !tile
    }
    %zeros = arith.constant dense<0.0> : tensor<64x64xf32>
    %product = swa.dot %last, %first, %zeros : !tile, !tile -> tensor<64x64xf32>
  }
  return
}

// -----

!tile = tensor<64x64xf16>
!sums = tensor<64x64xf32>
// A member that skips a product still waits for its buffer and releases it.
// CHECK-LABEL: gpu.func @swa_skipped_product
// CHECK:         } consumers 2 {
// CHECK:           wg.wait %[[BUFFER:.+]] :
// CHECK-NEXT:      scf.if
// CHECK:             wg.mma
// CHECK:           }
// CHECK-NEXT:      wg.release %[[BUFFER]]
func.func @skipped_product(%a: memref<?x64xf16>, %n: i32) {
  swa.grid (%i) in (%n) team %member of 2 {
    %ones = arith.constant dense<1.0> : !tile
    %zeros = arith.constant dense<0.0> : !sums
    %rhs = swa.load %a[%i, %i] box [64, 64] : memref<?x64xf16> -> !tile
    %due = arith.cmpi eq, %member, %i : i32
    scf.if %due {
      %product = swa.dot %ones, %rhs, %zeros : !tile, !tile -> !sums
    }
  }
  return
}

// -----

!tile = tensor<64x64xf16>
!sums = tensor<64x64xf32>
func.func @skipped_turn(%a: memref<?x64xf16>, %n: i32) {
  swa.grid (%i) in (%n) team %member of 2 attributes {schedule = #swa.schedule<take_turns = true>} {
    %ones = arith.constant dense<1.0> : !tile
    %zeros = arith.constant dense<0.0> : !sums
    %rhs = swa.load %a[%i, %i] box [64, 64] : memref<?x64xf16> -> !tile
    %due = arith.cmpi eq, %member, %i : i32
    scf.if %due {
      // expected-error @below {{is inside 'scf.if', which depends on the member}}
      %product = swa.dot %ones, %rhs, %zeros : !tile, !tile -> !sums
    }
  }
  return
}

// -----

!array = memref<?x64xf16>
!sums = tensor<64x64xf32>

// ptxas can mix up two left factors of one shape in registers, so the loaded one
// stays in shared memory. One of another shape is read.
// CHECK-LABEL: gpu.func @swa_like_factors
// CHECK:         %[[READ:.+]] = wg.read %{{.+}} : !wg.buffer<tensor<64x32xf16> of 64>
// CHECK:         wg.mma %[[READ]]
// CHECK:         wg.mma %{{.+}}, %{{.+}} : !wg.buffer<tensor<64x64xf16> of 64>,
// CHECK:         wg.mma %{{.+}}, %{{.+}} : tensor<64x64xf16>,
func.func @like_factors(%a: !array, %n: i32) {
  swa.grid (%i) in (%n) team %member of 1
      attributes {schedule = #swa.schedule<query_in_registers = true>} {
    %zeros = arith.constant dense<0.0> : !sums
    %narrow = swa.load %a[%i, %i] box [64, 32] : !array -> tensor<64x32xf16>
    %flat = swa.load %a[%i, %i] box [32, 64] : !array -> tensor<32x64xf16>
    %r = swa.dot %narrow, %flat, %zeros : tensor<64x32xf16>, tensor<32x64xf16> -> !sums
    %q = swa.load %a[%i, %i] box [64, 64] : !array -> tensor<64x64xf16>
    %k = swa.load %a[%n, %i] box [64, 64] : !array -> tensor<64x64xf16>
    %s = swa.dot %q, %k, %zeros : tensor<64x64xf16>, tensor<64x64xf16> -> !sums
    %p = arith.truncf %s : !sums to tensor<64x64xf16>
    %o = swa.dot %p, %k, %zeros : tensor<64x64xf16>, tensor<64x64xf16> -> !sums
  }
  return
}
