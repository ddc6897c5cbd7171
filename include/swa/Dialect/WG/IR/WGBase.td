#ifndef SWA_DIALECT_WG_IR_WGBASE_TD
#define SWA_DIALECT_WG_IR_WGBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "swa/Dialect/SWA/IR/SWABase.td"

def WG_Dialect : Dialect {
  let name = "wg";
  let cppNamespace = "::mlir::wg";
  let summary = "Warpgroups, buffer rings and asynchronous products";
  let description = [{
    This level says who does what and what overlaps, and knows nothing of
    attention. *Producer* warps fill rings of buffers in shared memory, and
    *consumer* warpgroups multiply them. Barriers, phases and addresses are
    derived from the rings; none is written here.

    A `tensor` in a consumer is a tile in its registers: 64 rows of one column
    or of a multiple of eight; the Ampere lowering also takes 128 rows.
    Elementwise ops apply to it, and so do
    `swa.broadcast`, `swa.reduce`, `swa.mask`, `swa.row_index`, `swa.gather`,
    and `swa.load` and `swa.store`, which go straight to global memory.
  }];
  let dependentDialects = ["::mlir::swa::SWADialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

class WG_Op<string mnemonic, list<Trait> traits = []>
    : Op<WG_Dialect, mnemonic, traits>;

def WG_Buffer : TypeDef<WG_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "rows of a ring's buffer in shared memory";
  let description = [{
    `!wg.buffer<tensor<96x128xbf16> of 128>` is 96 consecutive rows of a buffer
    that has 128. Rows come in eights, and a row's bytes in multiples of 32,
    or of 128 for f32.
  }];
  let parameters = (ins "::mlir::RankedTensorType":$tile, "int64_t":$capacity);
  let assemblyFormat = "`<` $tile `of` $capacity `>`";
  let genVerifyDecl = 1;
  let builders = [TypeBuilderWithInferredContext<
      (ins "::mlir::RankedTensorType":$tile, "int64_t":$capacity),
      "return $_get(tile.getContext(), tile, capacity);">];
  let extraClassDeclaration = [{
    int64_t getRows() const { return getTile().getDimSize(0); }
    int64_t getColumns() const { return getTile().getDimSize(1); }
    int64_t getRowBytes() const {
      return getColumns() * getTile().getElementTypeBitWidth() / 8;
    }
    /// Another number of rows of the same buffer.
    BufferType withRows(int64_t rows) const {
      return get(getTile().clone({rows, getColumns()}), getCapacity());
    }
  }];
}

def WG_Ring : TypeDef<WG_Dialect, "Ring"> {
  let mnemonic = "ring";
  let summary = "a queue of buffers from one role to another";
  let description = [{ `!wg.ring<tensor<128x128xbf16>>` names each buffer. }];
  let parameters = (ins "::mlir::RankedTensorType":$tile);
  let assemblyFormat = "`<` $tile `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// The first `rows` of one of its buffers; all of them by default.
    BufferType getBuffer(std::optional<int64_t> rows = std::nullopt) const {
      int64_t capacity = getTile().getDimSize(0);
      return BufferType::get(getTile(), capacity)
          .withRows(rows.value_or(capacity));
    }
  }];
}

def WG_Future : TypeDef<WG_Dialect, "Future"> {
  let mnemonic = "future";
  let summary = "a product in flight";
  let parameters = (ins "::mlir::RankedTensorType":$tile);
  let assemblyFormat = "`<` $tile `>`";
}

def WG_ParameterKind : I32Enum<"ParameterKind", "what a parameter holds", [
    I32EnumCase<"Integer", 0, "integer">, I32EnumCase<"Float", 1, "float">,
    I32EnumCase<"Pointer", 2, "pointer">, I32EnumCase<"Size", 3, "size">,
    I32EnumCase<"Stride", 4, "stride">,
    I32EnumCase<"TensorMap", 5, "tensor_map">]> {
  let cppNamespace = "::mlir::wg";
}

def WG_ParameterAttr : AttrDef<WG_Dialect, "Parameter"> {
  let mnemonic = "parameter";
  let summary = "What a kernel parameter takes from an operand of its launch";
  let description = [{
    A size or a stride has a `dim`. A tensor map has a `box` and the bytes of
    its `swizzle`.
  }];
  let parameters = (ins
    EnumParameter<WG_ParameterKind>:$kind, "unsigned":$operand,
    OptionalParameter<"std::optional<unsigned>">:$dim,
    OptionalParameter<"::mlir::DenseI64ArrayAttr">:$box,
    OptionalParameter<"std::optional<unsigned>">:$swizzle);
  let assemblyFormat = [{
    `<` $kind `of` $operand (`dim` $dim^)? (`box` $box^ `swizzle` $swizzle)? `>`
  }];
}

def WG_PlanAttr : AttrDef<WG_Dialect, "Plan"> {
  let mnemonic = "plan";
  let summary = "The block and the parameters of a thread-level kernel";
  let description = [{
    `blocks` run on each multiprocessor. A kernel that `overlaps` may start
    before the previous one of its stream has ended.
  }];
  let parameters = (ins
    "unsigned":$threads, "unsigned":$shared_bytes,
    DefaultValuedParameter<"unsigned", "1">:$blocks,
    DefaultValuedParameter<"bool", "true">:$overlaps,
    OptionalArrayRefParameter<"ParameterAttr">:$parameters);
  let assemblyFormat = [{
    `<` `threads` $threads `shared_bytes` $shared_bytes (`blocks` $blocks^)?
    (`overlaps` $overlaps^)? (`:` $parameters^)? `>`
  }];
}

#endif // SWA_DIALECT_WG_IR_WGBASE_TD
