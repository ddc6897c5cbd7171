#ifndef SWA_DIALECT_SWA_IR_TEAMOPS_TD
#define SWA_DIALECT_SWA_IR_TEAMOPS_TD

include "mlir/Interfaces/SideEffectInterfaces.td"
include "swa/Dialect/SWA/IR/SWAAttrs.td"

def SWA_StackOp : SWA_Op<"stack", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Stacks the tiles of all members of a team";
  let description = [{
    Every member gets the rows of member 0, then those of member 1, and so on.
    A product can then sum over the rows of the whole team. Only a GPU runs
    members side by side, so the CPU refuses this op.

    ```mlir
    func.func @gram(%x: memref<128x64xf16>, %y: memref<64x64xf32>) {
      %c0 = arith.constant 0 : i32
      %c64 = arith.constant 64 : i32
      %zero = arith.constant dense<0.0> : tensor<64x64xf32>
      swa.grid () in () team %member of 2 {
        %row = arith.muli %member, %c64 : i32
        %own = swa.load %x[%row, %c0] box [64, 64]
            : memref<128x64xf16> -> tensor<64x64xf16>
        %squares = arith.mulf %own, %own : tensor<64x64xf16>
        %all = swa.stack %squares : tensor<64x64xf16> -> tensor<128x64xf16>
        %first = arith.cmpi eq, %member, %c0 : i32
        scf.if %first {
          %gram = swa.dot %all transposed, %all, %zero
              : tensor<128x64xf16>, tensor<128x64xf16> -> tensor<64x64xf32>
          swa.store %gram, %y[%c0, %c0] box [64, 64]
              : tensor<64x64xf32>, memref<64x64xf32>
        }
      }
      return
    }
    ```
  }];
  let arguments = (ins SWA_TileOf<[F16, BF16]>:$part);
  let results = (outs SWA_TileOf<[F16, BF16]>:$tile);
  let assemblyFormat = "$part attr-dict `:` type($part) `->` type($tile)";
  let hasVerifier = 1;
}

def SWA_AccumulateOp : SWA_Op<"accumulate", [AttrSizedOperandSegments]> {
  let summary = "Adds a tile to a box of an array, in its turn";
  let description = [{
    Lets several points of a grid add to one box in a fixed order. The team
    waits until the counter `turns[counter]` has reached `turn`, and each member
    adds its tile to its box. With `first`, nobody waits, and the tiles replace
    what the boxes held. Then the counter becomes `turn + 1`. The counter,
    `turn` and `first` must not depend on the member.

    A point may wait only for earlier points. To be sure that those have
    started, the grid must have a `counter`. All `turns` must start as zero. The
    CPU refuses this op.

    ```mlir
    func.func @add_in_order(%terms: memref<?x64x64xf32>, %n: i32,
                            %sum: memref<64x64xf32>, %turns: memref<2xi32>) {
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      swa.grid (%i) in (%n) team %member of 1 counter(%turns : memref<2xi32>) {
        %term = swa.load %terms[%i, %c0, %c0] box [1, 64, 64]
            : memref<?x64x64xf32> -> tensor<64x64xf32>
        %first = arith.cmpi eq, %i, %c0 : i32
        swa.accumulate %term, %sum[%c0, %c0] box [64, 64]
            turn %i of %turns[%c1] first %first
            : tensor<64x64xf32>, memref<64x64xf32>, memref<2xi32>
      }
      return
    }
    ```
  }];
  let arguments = (ins
    SWA_F32Tile:$tile,
    Arg<AnyStridedMemRef, "", [MemRead, MemWrite]>:$array,
    Variadic<I32>:$indices, DenseI64ArrayAttr:$box, I32:$turn,
    Arg<StridedMemRefOf<[I32]>, "", [MemRead, MemWrite]>:$turns,
    Variadic<I32>:$counter, I1:$first);
  let assemblyFormat = [{
    $tile `,` $array `[` $indices `]` `box` $box
    `turn` $turn `of` $turns `[` $counter `]` `first` $first
    attr-dict `:` type($tile) `,` type($array) `,` type($turns)
  }];
  let hasVerifier = 1;
}

#endif // SWA_DIALECT_SWA_IR_TEAMOPS_TD
