// RUN: swa-opt %s --swa-decompose-softmax --canonicalize | FileCheck %s
// RUN: swa-opt %s --swa-decompose-softmax=lazy --canonicalize | FileCheck %s --check-prefix=LAZY

!scores = tensor<64x96xf32>
!column = tensor<64x1xf32>
!partial = tensor<64x8xf32>
!sums = tensor<64x128xf32>

// CHECK-LABEL: func.func @score_costs_fma_and_exp2
// CHECK-NOT:     scf.if
// CHECK:         swa.reduce max %arg0
// CHECK:         %[[EXPONENT:.+]] = math.fma %arg0
// CHECK:         %[[WEIGHTS:.+]] = math.exp2 %[[EXPONENT]]
// CHECK:         swa.reduce add %[[WEIGHTS]] : tensor<64x96xf32> -> tensor<64x8xf32>
// CHECK:         return %[[WEIGHTS]]

// The reduction across threads and the rescaling both lie in the branch.
// LAZY-LABEL: func.func @score_costs_fma_and_exp2
// LAZY:         %[[PARTIAL:.+]] = swa.reduce max %arg0 : tensor<64x96xf32> -> tensor<64x8xf32>
// LAZY:         %[[DUE:.+]] = swa.any
// LAZY:         scf.if %[[DUE]]
// LAZY:           swa.reduce max %[[PARTIAL]]
// LAZY:           arith.mulf %arg3
// LAZY:         } else {
// LAZY:           scf.yield {{.*}}%arg3
// LAZY:         math.fma %arg0
// LAZY-NOT:     arith.mulf %arg3
func.func @score_costs_fma_and_exp2(%s: !scores, %max: !column, %sum: !partial, %out: !sums)
    -> (!scores, !column, !partial, !sums) {
  %p, %rescale, %m, %l = swa.softmax_step %s, %max, %sum scale 0.125 : !scores, !column, !partial
  %wide = swa.broadcast %rescale : !column -> !sums
  %scaled = arith.mulf %out, %wide : !sums
  return %p, %m, %l, %scaled : !scores, !column, !partial, !sums
}

// LAZY-LABEL: func.func @first_step_has_no_branch
// LAZY-NOT:     swa.any
// LAZY:         math.exp2
func.func @first_step_has_no_branch(%s: !scores) -> !scores {
  %low = arith.constant dense<0xFF800000> : !column
  %zero = arith.constant dense<0.0> : !partial
  %p, %rescale, %m, %l = swa.softmax_step %s, %low, %zero scale 0.125 : !scores, !column, !partial
  return %p : !scores
}

// CHECK-LABEL: func.func @empty_row_is_not_divided
// CHECK:         %[[SUM:.+]] = swa.reduce add %arg1
// CHECK-DAG:     %[[EMPTY:.+]] = arith.cmpf oeq, %[[SUM]]
// CHECK-DAG:     %[[INVERSE:.+]] = arith.divf %{{.+}}, %[[SUM]]
// CHECK:         %[[FACTOR:.+]] = arith.select %[[EMPTY]], %{{.+}}, %[[INVERSE]]
// CHECK:         return %[[FACTOR]]
func.func @empty_row_is_not_divided(%max: !column, %sum: !partial) -> !column {
  %factor, %lse = swa.softmax_finish %max, %sum scale 0.125 : !column, !partial
  return %factor : !column
}
