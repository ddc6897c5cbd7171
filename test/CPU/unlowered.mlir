// RUN: not swa-run %s --target=cpu 2>&1 | FileCheck %s

func.func @power(%x: i32, %out: memref<i32>) {
  // CHECK: unlowered.mlir:[[@LINE+1]]:8: error: 'math.ipowi' op has no lowering for the CPU
  %0 = math.ipowi %x, %x : i32
  memref.store %0, %out[] : memref<i32>
  return
}
