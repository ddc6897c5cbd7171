// RUN: not swa-run %s --target=cpu 2>&1 | FileCheck %s

func.func @thread(%x: f32, %out: memref<?xf32>) {
  // CHECK: unlowered.mlir:[[@LINE+1]]:8: error: 'gpu.thread_id' op has no lowering for the CPU
  %0 = gpu.thread_id x
  memref.store %x, %out[%0] : memref<?xf32>
  return
}
