// Upstream's tools, with the plugin, compile and run attention.

// RUN: mlir-opt %s --load-dialect-plugin=%{plugin} \
// RUN:     --pass-pipeline='builtin.module(swa-lower-to-cpu{entry-points=false})' \
// RUN:   | mlir-runner --shared-libs=%{plugin} --entry-point-result=f32 | FileCheck %s

// RUN: mlir-opt %{examples}/streaming.mlir --load-dialect-plugin=%{plugin} \
// RUN:     --pass-pipeline='builtin.module(swa-lower-to-ptx)' | FileCheck %s --check-prefix=PTX
// PTX: gpu.binary {{.*}}wgmma.mma_async

// Three keys and a sink logit have equal weights, and the values are 8.
// CHECK: 6.000000e+00

!t = tensor<1x3x1x8xf32>

func.func @main() -> f32 {
  %zeros = arith.constant dense<0.0> : !t
  %v = arith.constant dense<8.0> : !t
  %logit = tensor.empty() : tensor<1xf32>
  %zero = arith.constant 0.0 : f32
  %logits = linalg.fill ins(%zero : f32) outs(%logit : tensor<1xf32>) -> tensor<1xf32>
  %out = tensor.empty() : !t
  %0 = swa.attention #swa.mask<> ins(%zeros, %zeros, %v : !t, !t, !t)
      sink_logits(%logits : tensor<1xf32>) outs(%out : !t) -> !t
  %c0 = arith.constant 0 : index
  %1 = tensor.extract %0[%c0, %c0, %c0, %c0] : !t
  return %1 : f32
}
