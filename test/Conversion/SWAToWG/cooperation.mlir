// RUN: swa-opt %s --swa-outline-grids --swa-assign-roles --split-input-file --verify-diagnostics | FileCheck %s

!array = memref<?x64xf16>
!tile = tensor<64x64xf16>
!sums = tensor<64x64xf32>

// Every member writes its rows of the stack. Only the one that reads it waits.
// CHECK-LABEL: gpu.func @swa_stack_read_by_one
// CHECK:         %[[OUT:.+]] = wg.ring stages 1 joint : !wg.ring<tensor<64x64xf16>>
// CHECK:         %[[ALL:.+]] = wg.ring stages 1 joint : !wg.ring<tensor<128x64xf16>>
// CHECK:         } consumers 2 {
// CHECK:           %[[MEMBER:.+]] = wg.member
// CHECK:           %[[EMPTY:.+]] = wg.acquire %[[ALL]]
// CHECK:           %[[OWN:.+]] = wg.slice %[[EMPTY]][%[[MEMBER]] * 64]
// CHECK:           wg.write %{{.+}} into %[[OWN]]
// CHECK:           wg.publish %[[EMPTY]]
// CHECK:           %[[FULL:.+]] = wg.receive %[[ALL]]
// CHECK:           %[[RESULT:.+]] = wg.acquire %[[OUT]]
// CHECK:           scf.if
// CHECK:             wg.wait %[[FULL]]
// CHECK-NEXT:        wg.mma %[[FULL]] transposed,
// CHECK:             wg.write %{{.+}} into %[[RESULT]]
// CHECK-NEXT:      }
// CHECK-DAG:       wg.release %[[FULL]]
// CHECK-DAG:       wg.publish %[[RESULT]]
func.func @stack_read_by_one(%a: !array, %c: !array, %n: i32) {
  swa.grid (%i) in (%n) team %member of 2 {
    %zeros = arith.constant dense<0.0> : !sums
    %own = swa.load %a[%member, %i] box [64, 64] : !array -> !tile
    %rhs = swa.load %a[%i, %i] box [128, 64] : !array -> tensor<128x64xf16>
    %squares = arith.mulf %own, %own : !tile
    %all = swa.stack %squares : !tile -> tensor<128x64xf16>
    %chosen = arith.cmpi eq, %member, %i : i32
    scf.if %chosen {
      %product = swa.dot %all transposed, %rhs, %zeros
          : tensor<128x64xf16>, tensor<128x64xf16> -> !sums
      %narrow = arith.truncf %product : !sums to !tile
      swa.store %narrow, %c[%i, %i] box [64, 64] : !tile, !array
    }
  }
  return
}

// -----

!array = memref<?x64xf32>
!sums = tensor<64x64xf32>

// One role draws the points, and all read them. The storer adds between a wait and a signal.
// CHECK-LABEL: gpu.func @swa_add_in_turn
// CHECK:         wg.roles producers {
// CHECK:           wg.draw %[[TURNS:[a-z0-9]+]]
// CHECK-NEXT:      wg.read_draw
// CHECK:           scf.while
// CHECK:             wg.wait_for %[[TURNS]]
// CHECK:             wg.store %
// CHECK:             wg.store add
// CHECK:             wg.signal %[[TURNS]]
// CHECK:             wg.draw %[[TURNS]]
// CHECK:         } consumers 1 {
// CHECK-NOT:       wg.draw
// CHECK:           wg.read_draw
// CHECK:             wg.write
func.func @add_in_turn(%a: !array, %turns: memref<2xi32>, %n: i32, %first: i1) {
  swa.grid (%i) in (%n) team %member of 1 counter(%turns : memref<2xi32>) {
    %ones = arith.constant dense<1.0> : !sums
    swa.accumulate %ones, %a[%n, %n] box [64, 64] turn %i of %turns[%n] first %first
        : !sums, !array, memref<2xi32>
  }
  return
}

// -----

!array = memref<?x64xf32>
!sums = tensor<64x64xf32>
func.func @turn_of_member(%a: !array, %turns: memref<2xi32>, %n: i32, %first: i1) {
  swa.grid (%i) in (%n) team %member of 2 {
    %ones = arith.constant dense<1.0> : !sums
    // expected-error @below {{has a turn that depends on the member}}
    swa.accumulate %ones, %a[%n, %n] box [64, 64] turn %member of %turns[%n] first %first
        : !sums, !array, memref<2xi32>
  }
  return
}

// -----

!array = memref<?x64xf32>
!sums = tensor<64x64xf32>
func.func @no_counter(%a: !array, %turns: memref<2xi32>, %n: i32, %first: i1) {
  swa.grid (%i) in (%n) team %member of 1 {
    %ones = arith.constant dense<1.0> : !sums
    // expected-error @below {{expected its grid to have a 'counter'}}
    swa.accumulate %ones, %a[%n, %n] box [64, 64] turn %i of %turns[%n] first %first
        : !sums, !array, memref<2xi32>
  }
  return
}

// -----

!array = memref<?x64xf32, strided<[128, 2]>>
!sums = tensor<64x64xf32>
func.func @strided_sums(%a: !array, %turns: memref<2xi32>, %n: i32, %first: i1) {
  swa.grid (%i) in (%n) team %member of 1 {
    %ones = arith.constant dense<1.0> : !sums
    // expected-error @below {{expected an array that the copy engine can address}}
    swa.accumulate %ones, %a[%n, %n] box [64, 64] turn %i of %turns[%n] first %first
        : !sums, !array, memref<2xi32>
  }
  return
}

// -----

func.func @narrow_stack(%n: i32) {
  swa.grid (%i) in (%n) team %member of 2 {
    %ones = arith.constant dense<1.0> : tensor<64x8xf16>
    // expected-error @below {{expected 64 rows that a buffer can hold}}
    %all = swa.stack %ones : tensor<64x8xf16> -> tensor<128x8xf16>
  }
  return
}

// -----

!tile = tensor<64x64xf16>
func.func @transposed_registers(%a: memref<?x64xf16>, %n: i32) {
  swa.grid (%i) in (%n) team %member of 1 {
    %zeros = arith.constant dense<0.0> : tensor<64x64xf32>
    %ones = arith.constant dense<1.0> : !tile
    %rhs = swa.load %a[%i, %i] box [64, 64] : memref<?x64xf16> -> !tile
    // expected-error @below {{transposes its left factor; expected a load or a stack}}
    %product = swa.dot %ones transposed, %rhs, %zeros : !tile, !tile -> tensor<64x64xf32>
  }
  return
}
