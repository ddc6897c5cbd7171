#ifndef SWA_DIALECT_SWA_IR_SOFTMAXOPS_TD
#define SWA_DIALECT_SWA_IR_SOFTMAXOPS_TD

include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "swa/Dialect/SWA/IR/SWABase.td"

def SWA_SoftmaxStepOp : SWA_Op<"softmax_step", [
    Pure, AllTypesMatch<["scores", "weights"]>,
    AllTypesMatch<["max", "rescale", "new_max"]>,
    AllTypesMatch<["sum", "new_sum"]>,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let summary = "Adds a tile of scores to a running softmax";
  let description = [{
    The state of each row is `max`, a score so far that is the largest or
    nearly so, and `sum`, its weights so far as one or more partial sums. An
    empty state is minus infinity and zero.

    `weights` is `exp(scale * (scores - new_max))`, times a factor near one
    that is common to the row and that `swa.softmax_finish` removes. Whatever
    was accumulated from earlier weights must be multiplied by `rescale`. A
    score of minus infinity has weight zero. `scale` is positive.

    ```mlir
    func.func @softmax(%s: tensor<64x96xf32>)
        -> (tensor<64x96xf32>, tensor<64x1xf32>) {
      %low = arith.constant dense<0xFF800000> : tensor<64x1xf32>
      %zero = arith.constant dense<0.0> : tensor<64x8xf32>
      %weights, %rescale, %max, %sum = swa.softmax_step %s, %low, %zero
          scale 0.125 : tensor<64x96xf32>, tensor<64x1xf32>, tensor<64x8xf32>
      %factor, %lse = swa.softmax_finish %max, %sum scale 0.125
          : tensor<64x1xf32>, tensor<64x8xf32>
      %wide = swa.broadcast %factor : tensor<64x1xf32> -> tensor<64x96xf32>
      %p = arith.mulf %weights, %wide : tensor<64x96xf32>
      return %p, %lse : tensor<64x96xf32>, tensor<64x1xf32>
    }
    ```
  }];
  let arguments = (ins SWA_F32Tile:$scores, SWA_F32Tile:$max,
                       SWA_F32Tile:$sum, F64Attr:$scale);
  let results = (outs SWA_F32Tile:$weights, SWA_F32Tile:$rescale,
                      SWA_F32Tile:$new_max, SWA_F32Tile:$new_sum);
  let assemblyFormat = [{
    $scores `,` $max `,` $sum `scale` $scale attr-dict `:` type($scores) `,`
    type($max) `,` type($sum)
  }];
  let hasVerifier = 1;
}

def SWA_SoftmaxFinishOp : SWA_Op<"softmax_finish", [
    Pure, AllTypesMatch<["max", "factor", "lse"]>,
    OptionalTypesMatchWith<"sink logits are shaped like the maxima", "max",
                           "sink_logits", "$_self">,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let summary = "Ends a running softmax";
  let description = [{
    `factor` normalizes what was accumulated from the weights, and `lse` is the
    natural log of the denominator. `sink_logits` join that denominator
    unscaled. An empty row has a `factor` of zero, and its `lse` is its sink
    logit or minus infinity. `scale` is that of the steps.
  }];
  let arguments = (ins SWA_F32Tile:$max, SWA_F32Tile:$sum,
                       Optional<SWA_F32Tile>:$sink_logits, F64Attr:$scale);
  let results = (outs SWA_F32Tile:$factor, SWA_F32Tile:$lse);
  let assemblyFormat = [{
    $max `,` $sum (`sink_logits` $sink_logits^)? `scale` $scale attr-dict `:`
    type($max) `,` type($sum)
  }];
  let hasVerifier = 1;
}

#endif // SWA_DIALECT_SWA_IR_SOFTMAXOPS_TD
