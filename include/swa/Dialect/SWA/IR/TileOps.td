#ifndef SWA_DIALECT_SWA_IR_TILEOPS_TD
#define SWA_DIALECT_SWA_IR_TILEOPS_TD

include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "swa/Dialect/SWA/IR/SWAAttrs.td"

def SWA_GridOp : SWA_Op<"grid", [
    AttrSizedOperandSegments, NoTerminator, SingleBlock, RecursiveMemoryEffects,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "Runs a tile program at every point of a grid";
  let description = [{
    The body runs once for each point below `sizes` and each `member` below
    `team`. The runs are independent and may be concurrent. They start in
    row-major order, so neighbours along the last dimension share a cache.

    The members of a team run side by side, and a load that does not depend on
    `member` is made once for all of them. Control flow around loads must not
    depend on `member`. Nor must that around stores, except that `member == x`
    may guard a store whose box does not depend on it.

    An `independent` grid may overlap those before it, back to and including the
    last one that is not. None of them writes what another reads or writes.

    With a `counter`, a point goes to whichever block is free, which balances
    work that differs from point to point. Its first element must be zero, and
    is zero again afterwards. The CPU needs none, and ignores it.

    ```mlir
    func.func @copy(%from: memref<?x64xf16>, %to: memref<?x64xf16>, %n: i32) {
      %c0 = arith.constant 0 : i32
      %c64 = arith.constant 64 : i32
      swa.grid (%i) in (%n) team %member of 1 {
        %row = arith.muli %i, %c64 : i32
        %tile = swa.load %from[%row, %c0] box [64, 64]
            : memref<?x64xf16> -> tensor<64x64xf16>
        swa.store %tile, %to[%row, %c0] box [64, 64]
            : tensor<64x64xf16>, memref<?x64xf16>
      }
      return
    }
    ```
  }];
  let arguments = (ins
    Variadic<I32>:$sizes,
    Arg<Optional<StridedMemRefOf<[I32]>>, "", [MemRead, MemWrite]>:$counter,
    ConfinedAttr<I64Attr, [IntPositive]>:$team,
    Arg<OptionalAttr<SWA_ScheduleAttr>,
        "how to buffer and overlap the tiles">:$schedule,
    UnitAttr:$independent);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "ValueRange":$sizes, "int64_t":$team,
                                 "ScheduleAttr":$schedule,
                                 CArg<"Value", "nullptr">:$counter)>];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ValueRange getPoint() { return getBody()->getArguments().drop_back(); }
    Value getMember() { return getBody()->getArguments().back(); }
  }];
}

def SWA_ConcurrencyOp : SWA_Op<"concurrency", [Pure]> {
  let summary = "How many points of a grid share the machine evenly";
  let description = [{
    A grid of this size can deal out work whose amount only its points can
    read. The number is positive, and the same wherever one grid uses it. On a
    GPU it is that of the blocks.
  }];
  let results = (outs I32:$points);
  let assemblyFormat = "attr-dict";
}

def SWA_LoadOp : SWA_Op<"load", [AttrSizedOperandSegments]> {
  let summary = "Reads a box of an array as a tile";
  let description = [{
    Reads the `box` whose first corner is at `indices`. The box's last
    dimension gives the tile's columns, and the others its rows, in row-major
    order. For a tile of one column, every dimension gives rows.

    Whatever lies outside the array reads as zero, at negative indices too, and
    so do the tile's rows past the box. With `within`, so does whatever lies
    outside `[begin, end)` along the dimension `dim`, which must give rows.

    ```mlir
    func.func @packed_heads(%q: memref<?x8x64xf16>, %pos: i32, %end: i32)
        -> tensor<64x64xf16> {
      %c0 = arith.constant 0 : i32
      // Row r holds head r % 4 at position %pos + r / 4.
      %tile = swa.load %q[%pos, %c0, %c0] box [16, 4, 64]
          within %c0 to %end along 0 : memref<?x8x64xf16> -> tensor<64x64xf16>
      return %tile : tensor<64x64xf16>
    }
    ```
  }];
  let arguments = (ins
    Arg<AnyStridedMemRef, "", [MemRead]>:$array, Variadic<I32>:$indices,
    DenseI64ArrayAttr:$box,
    Optional<I32>:$begin, Optional<I32>:$end, OptionalAttr<I64Attr>:$dim);
  let results = (outs SWA_FloatTile:$tile);
  let assemblyFormat = [{
    $array `[` $indices `]` `box` $box
    (`within` $begin^ `to` $end `along` $dim)?
    attr-dict `:` type($array) `->` type($tile)
  }];
  let hasVerifier = 1;
}

def SWA_StoreOp : SWA_Op<"store", [AttrSizedOperandSegments]> {
  let summary = "Writes a tile to a box of an array";
  let description = [{
    The inverse of `swa.load`: an element that the load would read as zero is
    not written.
  }];
  let arguments = (ins
    SWA_FloatTile:$tile,
    Arg<AnyStridedMemRef, "", [MemWrite]>:$array, Variadic<I32>:$indices,
    DenseI64ArrayAttr:$box,
    Optional<I32>:$begin, Optional<I32>:$end, OptionalAttr<I64Attr>:$dim);
  let assemblyFormat = [{
    $tile `,` $array `[` $indices `]` `box` $box
    (`within` $begin^ `to` $end `along` $dim)?
    attr-dict `:` type($tile) `,` type($array)
  }];
  let hasVerifier = 1;
}

def SWA_GatherOp : SWA_Op<"gather", [AllElementTypesMatch<["array", "tile"]>]> {
  let summary = "Reads one element of an array for each element of a tile";
  let description = [{
    Each index is a scalar, a tile of one column or a tile of the result's
    shape, and must lie inside the array. Unlike those of `swa.load`, the
    indices may depend on other tiles.

    ```mlir
    func.func @chosen_rows(%from: memref<?x64xf16>, %rows: tensor<64x1xi32>)
        -> tensor<64x64xf16> {
      %columns = swa.column_index : tensor<64x64xi32>
      %tile = swa.gather %from[%rows, %columns] : memref<?x64xf16>,
          tensor<64x1xi32>, tensor<64x64xi32> -> tensor<64x64xf16>
      return %tile : tensor<64x64xf16>
    }
    ```
  }];
  let arguments = (ins
    Arg<StridedMemRefOf<[AnyFloat]>, "", [MemRead]>:$array,
    Variadic<AnyTypeOf<[I32, SWA_I32Tile]>>:$indices);
  let results = (outs SWA_FloatTile:$tile);
  let assemblyFormat = [{
    $array `[` $indices `]` attr-dict `:` type($array) `,` type($indices)
    `->` type($tile)
  }];
  let hasVerifier = 1;
}

def SWA_ConcatOp : SWA_Op<"concat", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Stacks the rows of several tiles";
  let description = [{
    Lets one product cover keys that lie apart, such as the sink tokens and
    the two edges of a window.
  }];
  let arguments = (ins Variadic<SWA_FloatTile>:$parts);
  let results = (outs SWA_FloatTile:$tile);
  let assemblyFormat = "$parts attr-dict `:` type($parts) `->` type($tile)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def SWA_SliceOp : SWA_Op<"slice", [
    Pure, AllElementTypesMatch<["source", "tile"]>]> {
  let summary = "Takes consecutive rows or columns of a tile";
  let description = [{
    The rows start at `index * step` and must lie inside `source`. Each member
    of a team can so take its own part of keys that are loaded once. With
    `columns` the same holds of columns, which come in multiples of 64.
  }];
  let arguments = (ins SWA_FloatTile:$source, I32:$index,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$step,
                       UnitAttr:$columns);
  let results = (outs SWA_FloatTile:$tile);
  let assemblyFormat = [{
    $source (`columns` $columns^)? `[` $index `*` $step `]` attr-dict `:`
    type($source) `->` type($tile)
  }];
  let hasVerifier = 1;
  let hasFolder = 1;
}

def SWA_DotOp : SWA_Op<"dot", [
    Pure, AllTypesMatch<["acc", "result"]>,
    AllElementTypesMatch<["lhs", "rhs"]>]> {
  let summary = "Matrix product of tiles, summed in f32";
  let description = [{
    `acc + lhs * rhs`, where either factor may be `transposed`.

    ```mlir
    func.func @scores(%q: tensor<64x128xbf16>, %k: tensor<96x128xbf16>)
        -> tensor<64x96xf32> {
      %zero = arith.constant dense<0.0> : tensor<64x96xf32>
      %s = swa.dot %q, %k transposed, %zero
          : tensor<64x128xbf16>, tensor<96x128xbf16> -> tensor<64x96xf32>
      return %s : tensor<64x96xf32>
    }
    ```
  }];
  let arguments = (ins SWA_TileOf<[F16, BF16, F32]>:$lhs,
                       SWA_TileOf<[F16, BF16, F32]>:$rhs, SWA_F32Tile:$acc,
                       UnitAttr:$transposed, UnitAttr:$transposed_lhs);
  let results = (outs SWA_F32Tile:$result);
  let assemblyFormat = [{
    $lhs (`transposed` $transposed_lhs^)? `,`
    $rhs (`transposed` $transposed^)? `,` $acc attr-dict `:`
    type($lhs) `,` type($rhs) `->` type($result)
  }];
  let hasVerifier = 1;
}

def SWA_RowIndexOp : SWA_Op<"row_index", [Pure]> {
  let summary = "A tile in which each element is the number of its row";
  let results = (outs SWA_I32Tile:$tile);
  let assemblyFormat = "attr-dict `:` type($tile)";
}

def SWA_ColumnIndexOp : SWA_Op<"column_index", [Pure]> {
  let summary = "A tile in which each element is the number of its column";
  let results = (outs SWA_I32Tile:$tile);
  let assemblyFormat = "attr-dict `:` type($tile)";
}

def SWA_BroadcastOp : SWA_Op<"broadcast", [
    Pure, SameOperandsAndResultElementType]> {
  let summary = "Repeats a scalar, or one value per row, over a tile";
  let arguments = (ins
    AnyTypeOf<[AnyFloat, AnySignlessInteger, SWA_Tile]>:$source);
  let results = (outs SWA_Tile:$tile);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($tile)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def SWA_ReduceOp : SWA_Op<"reduce", [Pure]> {
  let summary = "Combines the columns of a tile";
  let description = [{
    Column `j` of a result with `n` columns combines the source's columns `j`,
    `j + n`, `j + 2n` and so on, in an order that the target fixes. `max` may
    ignore NaN. The cheaper `positive_max` may also give any of them where all
    are negative. A result of eight columns needs no exchange between threads,
    so a sweep keeps its sums that wide and reduces them once at the end.
  }];
  let arguments = (ins SWA_CombinerAttr:$combiner, SWA_F32Tile:$source);
  let results = (outs SWA_F32Tile:$tile);
  let assemblyFormat = [{
    `` $combiner $source attr-dict `:` type($source) `->` type($tile)
  }];
  let hasVerifier = 1;
}

def SWA_AnyOp : SWA_Op<"any", [Pure]> {
  let summary = "Whether a tile holds a true element";
  let description = [{
    Guards work that few rows need. A target may answer for each group of rows
    by itself, so a branch on the result must give a row without a true element
    the same values either way, and may hold no load, store or product.
  }];
  let arguments = (ins SWA_TileOf<[I1]>:$source);
  let results = (outs I1:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

def SWA_MaskOp : SWA_Op<"mask", [
    Pure, SameVariadicOperandSize, AllTypesMatch<["scores", "result"]>]> {
  let summary = "Sets the scores of hidden keys to minus infinity";
  let description = [{
    Keeps the score in row `r` and column `c` if `begins[i][r] <= c <
    ends[i][r]` for some `i`. The bounds are tiles of one column, and may lie
    outside the tile. Every other score is replaced, even a NaN.

    ```mlir
    func.func @strictly_upper(%s: tensor<64x64xf32>) -> tensor<64x64xf32> {
      %row = swa.row_index : tensor<64x1xi32>
      %one = arith.constant dense<1> : tensor<64x1xi32>
      %begin = arith.addi %row, %one : tensor<64x1xi32>
      %end = arith.constant dense<64> : tensor<64x1xi32>
      %masked = swa.mask %s from (%begin) to (%end) : tensor<64x64xf32>
      return %masked : tensor<64x64xf32>
    }
    ```
  }];
  let arguments = (ins SWA_F32Tile:$scores, Variadic<SWA_I32Tile>:$begins,
                       Variadic<SWA_I32Tile>:$ends);
  let results = (outs SWA_F32Tile:$result);
  let assemblyFormat = [{
    $scores `from` ` ` `(` $begins `)` `to` ` ` `(` $ends `)` attr-dict `:`
    type($scores)
    `` custom<RowBounds>(ref(type($scores)), ref($begins), type($begins))
    `` custom<RowBounds>(ref(type($scores)), ref($ends), type($ends))
  }];
  let hasVerifier = 1;
}

#endif // SWA_DIALECT_SWA_IR_TILEOPS_TD
