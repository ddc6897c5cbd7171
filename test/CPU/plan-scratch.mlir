// RUN: swa-opt %s --split-input-file --swa-plan-scratch --verify-diagnostics | FileCheck %s

!b = memref<4xf32>
func.func private @use(!b)

// CHECK-LABEL: func.func @dead_buffer_is_reused
// CHECK: swa.grid
// CHECK-NEXT: %[[BYTES:.+]] = memref.alloca() {alignment = 64 : i64} : memref<128xi8>
// CHECK: memref.view %[[BYTES]][%c0]
// CHECK: memref.view %[[BYTES]][%c64]
// CHECK: memref.view %[[BYTES]][%c0_{{[0-9]+}}]
func.func @dead_buffer_is_reused() {
  swa.grid () in () team %member of 1 {
    %a = memref.alloca() : !b
    %b = memref.alloca() : !b
    func.call @use(%a) : (!b) -> ()
    %c = memref.alloca() : !b
    memref.copy %b, %c : !b to !b
  }
  return
}

// CHECK-LABEL: func.func @buffer_lives_through_the_loop_that_uses_it
// CHECK: memref<128xi8>
func.func @buffer_lives_through_the_loop_that_uses_it(%n: index) {
  %a = memref.alloca() : !b
  scf.for %i = %n to %n step %n {
    func.call @use(%a) : (!b) -> ()
    %b = memref.alloca() : !b
    func.call @use(%b) : (!b) -> ()
  }
  return
}

// CHECK-LABEL: func.func @buffer_lives_as_long_as_its_aliases
// CHECK: memref<128xi8>
func.func @buffer_lives_as_long_as_its_aliases(%n: index) {
  %a = memref.alloca() : !b
  %alias = scf.for %i = %n to %n step %n iter_args(%carried = %a) -> !b {
    scf.yield %carried : !b
  }
  %b = memref.alloca() : !b
  memref.copy %alias, %b : !b to !b
  return
}

// -----

func.func @dynamic(%n: index) {
  // expected-error @below {{allocates 'memref<?xf32>'; expected a static shape}}
  %a = memref.alloca(%n) : memref<?xf32>
  return
}

// -----

func.func @escapes() -> memref<4xf32> {
  // expected-error @below {{outlives its block}}
  %a = memref.alloca() : memref<4xf32>
  return %a : memref<4xf32>
}

// -----

// expected-error @below {{needs 262208 bytes for tiles outside a grid; expected at most 262144}}
func.func @too_much_stack() {
  %a = memref.alloca() : memref<65537xf32>
  return
}
