#ifndef SWA_DIALECT_SWA_TRANSFORMS_SWAPASSES_TD
#define SWA_DIALECT_SWA_TRANSFORMS_SWAPASSES_TD

include "mlir/Pass/PassBase.td"

def ChooseSchedulePass : Pass<"swa-choose-schedule"> {
  let summary = "Complete the schedule of each whole op";
  let description = [{
    Keeps the fields that an op's `schedule` pins and chooses the others with
    the target's cost model. Afterwards every field is set. Fails on an unknown
    target, and on pinned fields that the target cannot hold.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"sm_90a"}], "A chip, or cpu">
  ];
}

def TileAttentionPass : Pass<"swa-tile-attention"> {
  let summary = "Turn whole ops into tile programs";
  let description = [{
    Expects `swa.attention` on memrefs, with a complete schedule, and replaces
    it with a `swa.grid`. Each point sweeps one masked edge tile, then the
    interior tiles, which carry no mask, then any other masked tiles and the
    anchors. Key tiles that no row of the team sees are not loaded.

    `swa.attention_backward` becomes a grid of that shape for `dq`, one over
    the keys for `dk` and `dv`, and more for the gradients that every query
    adds to: those of sink tokens, anchors and sink logits.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect"
  ];
}

def TileDecodePass : Pass<"swa-tile-decode"> {
  let summary = "Turn decoding into tile programs";
  let description = [{
    Expects `swa.decode` with a complete schedule, and replaces it with a grid
    that sweeps the keys in tiles at fixed positions. With `partials`, a point
    sweeps one segment, and a second grid merges each row's segments in order.
    Addressing appears only inside `swa.load_rows`. Fails on a key tile that
    does not divide a segment.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect"
  ];
}

def TileAppendPass : Pass<"swa-tile-append"> {
  let summary = "Turn appending into a grid of scalar programs";
  let description = [{
    Replaces `swa.append` with a grid in which an `scf.parallel` converts and
    stores the elements of each new row.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect"
  ];
}

def RotateSweepsPass : Pass<"swa-rotate-sweeps"> {
  let summary = "Delay each step's last product into the next step";
  let description = [{
    Applies in grids whose schedule sets `overlap`. Where a loop carries the
    result of a `swa.dot`, and its initial value is a product of the same
    types, the loop carries that product's operands instead. The product is
    made after the next step's first one, so that it runs beside the softmax
    that follows. Results do not change by a bit.
  }];
}

def DecomposeSoftmaxPass : Pass<"swa-decompose-softmax"> {
  let summary = "Expand the softmax ops into tile arithmetic";
  let description = [{
    Replaces `swa.softmax_step` and `swa.softmax_finish` with reductions and
    elementwise ops. A score costs one `max`, one `fma`, one `exp2` and one
    addition, and no score that fits in f32 overflows.

    With `lazy`, a row keeps its maximum until a weight would pass 64. Finding
    the row's maximum and rescaling then lie in branches that are seldom taken.
    With `compare-bits` too, it looks for a due row with `positive_max` where it
    can, which is quicker on a chip that compares three integers at once.
  }];
  let options = [
    Option<"lazy", "lazy", "bool", "false", "Raise a row's maximum only when due">,
    Option<"compareBits", "compare-bits", "bool", "false",
           "Compare scores as integers">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect"
  ];
}

#endif // SWA_DIALECT_SWA_TRANSFORMS_SWAPASSES_TD
