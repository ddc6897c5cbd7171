#ifndef SWA_TENSORS_TENSORPASSES_TD
#define SWA_TENSORS_TENSORPASSES_TD

include "mlir/Pass/PassBase.td"

def BufferizePass : Pass<"swa-bufferize", "::mlir::ModuleOp"> {
  let summary = "Move whole ops, and the ops around them, to memrefs";
  let description = [{
    Runs one-shot bufferization across function boundaries, if some
    `swa.attention` or `linalg` op is on tensors. A tensor argument becomes a
    row-major memref. A result that is computed in one of the arguments is
    dropped, any other is allocated and returned, and temporaries are freed.

    A compiler that has its own bufferization does not need this pass, since
    `swa.attention` implements `BufferizableOpInterface`. Tile ops do not.
  }];
  let options = [
    Option<"resultsToArguments", "results-to-arguments", "bool", "false",
           "Append an argument for each result that would be allocated">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::bufferization::BufferizationDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect"
  ];
}

def DecomposePass : Pass<"swa-decompose"> {
  let summary = "Rewrite whole ops as linalg, for any other back end";
  let description = [{
    Replaces each `swa.attention` by `linalg.generic` ops on tensors, with
    `arith` and `math` inside. The result has the op's full meaning, empty rows
    and NaN in unseen keys included, but it holds all the scores in memory and
    skips no work. Memref operands are wrapped in `bufferization` ops.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::bufferization::BufferizationDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

def RaiseAttentionPass : Pass<"swa-raise-attention"> {
  let summary = "Find attention in linalg";
  let description = [{
    Replaces `softmax(scale * q k^T + mask) v` on static tensors by
    `swa.attention`. It follows single elements through reshapes, transposes and
    broadcasts, so it does not matter how the front end spelled or fused them.
    It finds grouped heads, scales, a soft cap, and a mask that is a constant or
    is computed from indices.

    The mask is evaluated at every pair of query and key, and must equal a
    `#swa.mask` at each. The result then differs only in rounding, and in that
    NaN or infinity in a hidden key no longer reaches it. Where a product of
    softmax weights is left alone, a remark says why.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::swa::SWADialect", "::mlir::tensor::TensorDialect"
  ];
}

#endif // SWA_TENSORS_TENSORPASSES_TD
