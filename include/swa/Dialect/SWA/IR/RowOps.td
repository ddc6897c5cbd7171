#ifndef SWA_DIALECT_SWA_IR_ROWOPS_TD
#define SWA_DIALECT_SWA_IR_ROWOPS_TD

include "mlir/Interfaces/SideEffectInterfaces.td"
include "swa/Dialect/SWA/IR/SWABase.td"

def SWA_YieldOp : SWA_Op<"yield", [Pure, Terminator]> {
  let summary = "Ends the scalar program of a row";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def SWA_TabulateOp : SWA_Op<"tabulate", [SingleBlock, RecursiveMemoryEffects]> {
  let summary = "A tile of one column, from a scalar program of each row";
  let description = [{
    The body takes the row's number and yields its value. It may read memory,
    and may run any number of times.

    ```mlir
    func.func @entries(%list: memref<64xi32>) -> tensor<64x1xi32> {
      %tile = swa.tabulate : tensor<64x1xi32> {
      ^bb0(%row: i32):
        %index = arith.index_cast %row : i32 to index
        %entry = memref.load %list[%index] : memref<64xi32>
        swa.yield %entry : i32
      }
      return %tile : tensor<64x1xi32>
    }
    ```
  }];
  let results = (outs SWA_TileOf<[I32, F32]>:$tile);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "attr-dict `:` type($tile) $region";
  let hasRegionVerifier = 1;
}

def SWA_LoadRowsOp : SWA_Op<"load_rows", [SingleBlock]> {
  let summary = "Reads a tile whose rows may lie anywhere in an array";
  let description = [{
    `array` is `[pages, slots, heads, size]`. The body, a scalar program like
    that of `swa.tabulate`, yields whether a row is wanted, its page and its
    slot. The tile's row is then `array[page, slot, head]` from `column` on, a
    multiple of 16, with zeros past the array's last column.

    A row that is not wanted reads as zeros. A wanted one whose page or slot
    lies outside the array reads as NaN.

    A fourth number may promise that so many rows, from this one on, are all
    unwanted, or all wanted and in consecutive slots of this page. A GPU then
    runs the body for fewer rows.

    ```mlir
    func.func @reversed(%cache: memref<?x16x8x64xf16>, %page: i32, %head: i32)
        -> tensor<16x64xf16> {
      %c0 = arith.constant 0 : i32
      %c15 = arith.constant 15 : i32
      %true = arith.constant true
      %tile = swa.load_rows %cache head %head column %c0
          : memref<?x16x8x64xf16> -> tensor<16x64xf16> {
      ^bb0(%row: i32):
        %slot = arith.subi %c15, %row : i32
        swa.yield %true, %page, %slot : i1, i32, i32
      }
      return %tile : tensor<16x64xf16>
    }
    ```
  }];
  let arguments = (ins
    Arg<StridedMemRefRankOf<[AnyFloat], [4]>, "", [MemRead]>:$array,
    Arg<I32, "one of the array's heads">:$head, I32:$column,
    Arg<UnitAttr, "the rows will not be read again soon">:$nontemporal);
  let results = (outs SWA_FloatTile:$tile);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $array `head` $head `column` $column attr-dict `:` type($array) `->`
    type($tile) $region
  }];
  let hasRegionVerifier = 1;
}

#endif // SWA_DIALECT_SWA_IR_ROWOPS_TD
