// RUN: swa-opt %s --split-input-file --swa-add-entry-points --verify-diagnostics | FileCheck %s

// A function may have the name of one that LLVM calls.
// CHECK-LABEL: func.func private @swa.body.memset()
// CHECK-NOT: func.func
func.func private @memset() {
  return
}

// CHECK-LABEL: func.func private @swa.body.f(
// CHECK: call @swa.body.memset()
// CHECK: func.func @swa.entry.f(%[[ARGS:.+]]: !llvm.ptr)
// CHECK: %[[AT:.+]] = llvm.getelementptr %[[ARGS]][0]
// CHECK: %[[DATA:.+]] = llvm.load %[[AT]]
// CHECK: llvm.getelementptr %[[DATA]][%c-3_i64] : (!llvm.ptr, i64) -> !llvm.ptr, f16
// CHECK: %[[ARRAY:.+]] = builtin.unrealized_conversion_cast
// CHECK: %[[N:.+]] = arith.trunci
// CHECK: %[[X:.+]] = llvm.load %{{.+}} : !llvm.ptr -> f32
// CHECK: call @swa.body.f(%[[ARRAY]], %[[N]], %[[X]])
func.func @f(%a: memref<?xf16, strided<[?], offset: 3>>, %n: i32, %x: f32) {
  call @memset() : () -> ()
  return
}

// -----

// expected-error @below {{returns 'i32'; expected results in memref arguments}}
func.func @result(%n: i32) -> i32 {
  return %n : i32
}

// -----

// expected-error @below {{argument 1 is 'f64'; expected a strided memref of rank 5 or less}}
func.func @argument(%n: i32, %x: f64) {
  return
}
