// `linalg.matmul` gives a product written in tiles its meaning.

// RUN: swa-run %s --target=cpu --verify --entry=transposed | FileCheck %s
// CHECK: c: largest error
// CHECK: verify: PASS

// RUN: not swa-run %s --target=cpu --verify --entry=transposed --reference=plain \
// RUN:   | FileCheck %s --check-prefix=WRONG
// WRONG: c: {{.*}}exceeded
// WRONG: verify: FAIL

!in = memref<64x64xf16>
!out = memref<64x64xf32>

func.func @plain(%a: !in, %b: !in, %c: !out) {
  linalg.matmul ins(%a, %b : !in, !in) outs(%c : !out)
  return
}

func.func @meaning(%a: !in, %b: !in, %c: !out) {
  linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                                 affine_map<(m, n, k) -> (n, k)>,
                                 affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : !in, !in) outs(%c : !out)
  return
}

func.func @transposed(%a: !in, %b: !in, %c: !out) attributes {swa.reference = @meaning} {
  %zero = arith.constant 0 : i32
  %lhs = swa.load %a[%zero, %zero] box [64, 64] : !in -> tensor<64x64xf16>
  %rhs = swa.load %b[%zero, %zero] box [64, 64] : !in -> tensor<64x64xf16>
  %zeros = arith.constant dense<0.0> : tensor<64x64xf32>
  %product = swa.dot %lhs, %rhs transposed, %zeros
      : tensor<64x64xf16>, tensor<64x64xf16> -> tensor<64x64xf32>
  swa.store %product, %c[%zero, %zero] box [64, 64] : tensor<64x64xf32>, !out
  return
}
