// RUN: mlir-opt %s --load-dialect-plugin=%{plugin} --resolve-ranked-shaped-type-result-dims \
// RUN:   | FileCheck %s

!t = tensor<?x?x2x8xf32>

// CHECK-LABEL: func.func @length
// CHECK-SAME: %[[OUT:[a-z0-9]+]]: tensor<?x?x2x8xf32>)
// CHECK-NOT: swa.attention
// CHECK: tensor.dim %[[OUT]], %c1
func.func @length(%x: !t, %out: !t) -> index {
  %c1 = arith.constant 1 : index
  %0 = swa.attention #swa.mask<> ins(%x, %x, %x : !t, !t, !t) outs(%out : !t) -> !t
  %1 = tensor.dim %0, %c1 : !t
  return %1 : index
}
