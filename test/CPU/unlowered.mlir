// RUN: not swa-run %s --target=cpu 2>&1 | FileCheck %s

func.func @erf(%x: f32, %out: memref<f32>) {
  // CHECK: unlowered.mlir:[[@LINE+1]]:8: error: 'math.erf' op has no lowering for the CPU
  %0 = math.erf %x : f32
  memref.store %0, %out[] : memref<f32>
  return
}
