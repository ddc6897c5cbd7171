// The output of `swa-lower-to-gpu` needs only upstream's tools and the runtime.

// RUN: swa-opt %s --swa-lower-to-gpu -o %t
// DEFINE: %{run} = mlir-runner %t --entry-point-result=f32 --shared-libs=%{build}/lib/libSWARuntime.so

// The mock driver computes nothing.
// RUN: %{mock-driver} %{run} 2>&1 | FileCheck %s --check-prefix=MOCK
// MOCK: launch: {{[0-9]+}} blocks
// MOCK: 0.000000e+00

// RUN: %if gpu %{ %{run} | FileCheck %s %}
// CHECK: 6.000000e+00

// RUN: %{mock-driver} MOCK_CUDA=full %{run} 2>&1 | FileCheck %s --check-prefix=FULL
// FULL: swa: error: cuMemAlloc_v2 failed with CUDA error 2: out of memory

!x = memref<1x100x1x64xf16>

// Any average of threes is three.
func.func @main() -> f32 {
  %c0 = arith.constant 0 : index
  %c99 = arith.constant 99 : index
  %zero = arith.constant 0.0 : f16
  %three = arith.constant 3.0 : f16
  %x = memref.alloc() : !x
  %out = memref.alloc() : !x
  linalg.fill ins(%three : f16) outs(%x : !x)
  linalg.fill ins(%zero : f16) outs(%out : !x)
  swa.attention #swa.mask<causal, window = 8> ins(%x, %x, %x : !x, !x, !x) outs(%out : !x)
  linalg.add ins(%out, %out : !x, !x) outs(%out : !x)
  %last = memref.load %out[%c0, %c99, %c0, %c0] : !x
  %wide = arith.extf %last : f16 to f32
  return %wide : f32
}
