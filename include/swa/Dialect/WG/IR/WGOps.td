#ifndef SWA_DIALECT_WG_IR_WGOPS_TD
#define SWA_DIALECT_WG_IR_WGOPS_TD

include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "swa/Dialect/WG/IR/WGBase.td"

def WG_InRole : NativeOpTrait<"InRole"> { let cppNamespace = "::mlir::wg"; }
def WG_InProducer : NativeOpTrait<"InProducer"> {
  let cppNamespace = "::mlir::wg";
}
def WG_InConsumer : NativeOpTrait<"InConsumer"> {
  let cppNamespace = "::mlir::wg";
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

def WG_LaunchOp : WG_Op<"launch", [
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Launches a kernel with blocks on every multiprocessor";
  let description = [{
    A `gpu.func` takes the operands as they are. Once the kernel is lowered to
    threads, `plan` says how they become its parameters. An `independent` kernel
    may overlap the launch before it, as `swa.grid` defines that.
  }];
  let arguments = (ins SymbolRefAttr:$kernel, Variadic<AnyType>:$arguments,
                       OptionalAttr<WG_PlanAttr>:$plan, UnitAttr:$independent);
  let assemblyFormat = [{
    $kernel `(` ($arguments^ `:` type($arguments))? `)` attr-dict
  }];
  let hasVerifier = 1;
}

def WG_RolesOp : WG_Op<"roles", [
    NoTerminator, SingleBlock, NoRegionArguments,
    HasParent<"::mlir::gpu::GPUFuncOp">]> {
  let summary = "Runs producers and consumers side by side";
  let description = [{
    One warp runs each of up to four `producers`, which move data, and `team`
    warpgroups run `consumer`. This is the last op of a kernel; before it come
    only rings and scalar arithmetic. With `widener`, there is one more
    producer, the first, which a warpgroup runs and which only converts.

    A producer that only prefetches does not wait for the previous kernel.

    Without producers, the consumers fill their rings themselves and have all
    the registers. The warpgroups share the copies into a ring that is not
    dealt. Each multiprocessor runs `blocks` blocks.

    ```mlir
    !a = memref<64x64xf16>
    !ring = !wg.ring<tensor<64x64xf16>>
    !buffer = !wg.buffer<tensor<64x64xf16> of 64>
    gpu.module @kernels {
      gpu.func @square(%a: !a, %c: memref<64x64xf32>) kernel {
        %c0 = arith.constant 0 : i32
        %ring = wg.ring stages 1 : !ring
        wg.roles producers {
          %buffer = wg.acquire %ring : !ring
          wg.copy %a[%c0, %c0] box [64, 64] into %buffer at 0 : !a, !buffer
          wg.publish %buffer : !buffer
        } consumers 1 {
          %buffer = wg.receive %ring : !ring -> !buffer
          wg.wait %buffer : !buffer
          %future = wg.mma %buffer, %buffer
              : !buffer, !buffer -> !wg.future<tensor<64x64xf32>>
          %product = wg.await %future : !wg.future<tensor<64x64xf32>>
          wg.release %buffer : !buffer
          swa.store %product, %c[%c0, %c0] box [64, 64]
              : tensor<64x64xf32>, memref<64x64xf32>
        }
        gpu.return
      }
    }
    ```
  }];
  let arguments = (ins
    ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<4>]>:$team,
    DefaultValuedOptionalAttr<
        ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<4>]>, "1">:$blocks,
    UnitAttr:$widener);
  let regions = (region SizedRegion<1>:$consumer,
                        VariadicRegion<SizedRegion<1>>:$producers);
  let assemblyFormat = [{
    (`producers` $producers^)? `consumers` $team (`blocks` $blocks^)? $consumer
    attr-dict
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    static constexpr unsigned kMaxProducers = 4;

    /// The warpgroups that run the producers.
    int64_t countHelpers() { return getWidener() ? 2 : 1; }
    bool isWidener(Region *role) {
      return getWidener() && role == &getProducers().front();
    }
  }];
}

def WG_MemberOp : WG_Op<"member", [Pure, WG_InConsumer]> {
  let summary = "The number of this consumer warpgroup";
  let results = (outs I32:$member);
  let assemblyFormat = "attr-dict";
}

//===----------------------------------------------------------------------===//
// Rings
//===----------------------------------------------------------------------===//

def WG_RingOp : WG_Op<"ring", [HasParent<"::mlir::gpu::GPUFuncOp">]> {
  let summary = "Allocates a ring of buffers in shared memory";
  let description = [{
    One role fills the ring and another reads it, both in order. Every
    consumer warpgroup receives every buffer, unless the ring is `dealt`: then
    the buffers go to the warpgroups in turn, and each has `stages` of them.
    If both the consumers and a producer read the ring, the producer receives
    each buffer after them, with what they wrote into it.

    The warpgroups write the buffers of a `joint` ring together, each its own
    slice or none. They may be its readers too: then each receives a buffer
    before it acquires the next.

    A `zeroed` ring starts as zeros, for rows that no copy writes.
  }];
  let arguments = (ins
    ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<64>]>:$stages,
    UnitAttr:$dealt, UnitAttr:$zeroed, UnitAttr:$joint);
  let results = (outs WG_Ring:$ring);
  let assemblyFormat = [{
    `stages` $stages (`dealt` $dealt^)? (`joint` $joint^)?
    (`zeroed` $zeroed^)? attr-dict `:` qualified(type($ring))
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The roles through which each buffer passes, starting with its filler.
    SmallVector<Region *, 3> getCycle();
  }];
}

def WG_AcquireOp : WG_Op<"acquire", [
    WG_InRole,
    TypesMatchWith<"the result is a buffer of the ring", "ring", "buffer",
                   "::llvm::cast<RingType>($_self).getBuffer()">]> {
  let summary = "Waits until the ring's next buffer is free, to fill it";
  let arguments = (ins WG_Ring:$ring);
  let results = (outs WG_Buffer:$buffer);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
}

def WG_CopyOp : WG_Op<"copy", [WG_InRole, AttrSizedOperandSegments]> {
  let summary = "Starts to copy a box of an array into a buffer";
  let description = [{
    Reads like `swa.load`, into the rows from `row` on, a multiple of eight.
    If the type leaves it possible that the copy engine can address the array,
    the launch checks that it can: its address and its strides must be multiples
    of 16 bytes, but for the last, which is 1. Any other array is read element
    by element, which is slow.
  }];
  let arguments = (ins
    AnyStridedMemRef:$array, Variadic<I32>:$indices, DenseI64ArrayAttr:$box,
    Optional<I32>:$begin, Optional<I32>:$end, OptionalAttr<I64Attr>:$dim,
    WG_Buffer:$buffer, ConfinedAttr<I64Attr, [IntNonNegative]>:$row);
  let assemblyFormat = [{
    $array `[` $indices `]` `box` $box
    (`within` $begin^ `to` $end `along` $dim)? `into` $buffer `at` $row
    attr-dict `:` type($array) `,` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def WG_CopyRowsOp : WG_Op<"copy_rows", [WG_InRole, SingleBlock]> {
  let summary = "Starts to copy rows that may lie anywhere into a buffer";
  let description = [{
    Reads `rows` like `swa.load_rows`, into the buffer's rows from `row` on, a
    multiple of eight. The array is addressed as by `wg.copy`. Rows that are
    neighbours in the array move together, and so faster.
  }];
  let arguments = (ins
    StridedMemRefRankOf<[AnyFloat], [4]>:$array, I32:$head, I32:$column,
    ConfinedAttr<I64Attr, [IntPositive]>:$rows,
    WG_Buffer:$buffer, ConfinedAttr<I64Attr, [IntNonNegative]>:$row,
    UnitAttr:$nontemporal);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $rows `of` $array `head` $head `column` $column `into` $buffer `at` $row
    attr-dict `:` type($array) `,` qualified(type($buffer)) $region
  }];
  let hasRegionVerifier = 1;
}

def WG_PrefetchOp : WG_Op<"prefetch", [WG_InProducer]> {
  let summary = "Brings a box that will be read into the L2 cache";
  let description = [{
    If the copy engine cannot address the box, lanes fetch each element.
  }];
  let arguments = (ins AnyStridedMemRef:$array, Variadic<I32>:$indices,
                       DenseI64ArrayAttr:$box);
  let assemblyFormat = [{
    $array `[` $indices `]` `box` $box attr-dict `:` type($array)
  }];
  let hasVerifier = 1;
}

def WG_StoreOp : WG_Op<"store", [WG_InProducer, AttrSizedOperandSegments]> {
  let summary = "Copies a buffer to a box of an array";
  let description = [{
    Writes like `swa.store`, to an array that the copy engine can address, and
    returns once the buffer has been read. With `add`, it adds f32 to what the
    array holds, and takes no bounds.
  }];
  let arguments = (ins
    WG_Buffer:$buffer,
    AnyStridedMemRef:$array, Variadic<I32>:$indices, DenseI64ArrayAttr:$box,
    Optional<I32>:$begin, Optional<I32>:$end, OptionalAttr<I64Attr>:$dim,
    UnitAttr:$add);
  let assemblyFormat = [{
    (`add` $add^)? $buffer `,` $array `[` $indices `]` `box` $box
    (`within` $begin^ `to` $end `along` $dim)?
    attr-dict `:` qualified(type($buffer)) `,` type($array)
  }];
  let hasVerifier = 1;
}

def WG_ConvertOp : WG_Op<"convert", [WG_InProducer]> {
  let summary = "Widens the fp8 rows of one buffer into another";
  let arguments = (ins WG_Buffer:$source, WG_Buffer:$buffer);
  let assemblyFormat = [{
    $source `into` $buffer attr-dict `:` qualified(type($source)) `,`
    qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

class WG_BufferOp<string mnemonic, Trait role> : WG_Op<mnemonic, [role]> {
  let arguments = (ins WG_Buffer:$buffer);
  let assemblyFormat = "$buffer attr-dict `:` qualified(type($buffer))";
}

def WG_PublishOp : WG_BufferOp<"publish", WG_InRole> {
  let summary = "Hands a buffer to its readers, once its copies have landed";
  let hasVerifier = 1;
}

def WG_ReceiveOp : WG_Op<"receive", [WG_InRole]> {
  let summary = "Names the first rows of the ring's next buffer";
  let description = [{
    Does not wait. Each buffer is waited for before it is read, and is released
    once.
  }];
  let arguments = (ins WG_Ring:$ring);
  let results = (outs WG_Buffer:$buffer);
  let assemblyFormat = [{
    $ring attr-dict `:` qualified(type($ring)) `->` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def WG_WaitOp : WG_BufferOp<"wait", WG_InRole> {
  let summary = "Waits until a received buffer is full";
}

def WG_ReleaseOp : WG_BufferOp<"release", WG_InRole> {
  let summary = "Passes a buffer on; no product may still be reading it";
}

def WG_SliceOp : WG_Op<"slice", [Pure]> {
  let summary = "The rows or the columns of a buffer from `index * step` on";
  let description = [{
    Rows come in multiples of eight, and `columns` in multiples of 64. To wait
    for or release a slice is to do so for the whole buffer.
  }];
  let arguments = (ins WG_Buffer:$source, I32:$index,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$step,
                       UnitAttr:$columns);
  let results = (outs WG_Buffer:$buffer);
  let assemblyFormat = [{
    $source (`columns` $columns^)? `[` $index `*` $step `]` attr-dict `:`
    qualified(type($source)) `->` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Consumers
//===----------------------------------------------------------------------===//

def WG_ReadOp : WG_Op<"read", [
    WG_InConsumer,
    TypesMatchWith<"the result is the buffer's tile", "buffer", "tile",
                   "::llvm::cast<BufferType>($_self).getTile()">]> {
  let summary = "Reads a buffer into registers";
  let arguments = (ins WG_Buffer:$buffer);
  let results = (outs SWA_TileOf<[F16, BF16, F32]>:$tile);
  let assemblyFormat = "$buffer attr-dict `:` qualified(type($buffer))";
}

def WG_WriteOp : WG_Op<"write", [
    WG_InConsumer,
    TypesMatchWith<"the operand is the buffer's tile", "buffer", "tile",
                   "::llvm::cast<BufferType>($_self).getTile()">]> {
  let summary = "Writes a tile into a buffer";
  let description = [{
    No other warpgroup may use those rows meanwhile. To write a slice of a
    received buffer, all warpgroups first meet, since all may have read it.
  }];
  let arguments = (ins SWA_TileOf<[F16, BF16, F32]>:$tile, WG_Buffer:$buffer);
  let assemblyFormat = [{
    $tile `into` $buffer attr-dict `:` qualified(type($buffer))
  }];
}

def WG_MmaOp : WG_Op<"mma", [
    WG_InConsumer,
    OptionalTypesMatchWith<"the addend is shaped like the product", "future",
                           "acc",
                           "::llvm::cast<FutureType>($_self).getTile()">]> {
  let summary = "Starts a matrix product on the tensor cores";
  let description = [{
    Computes what `swa.dot` does; without `acc`, the bare product. `lhs` lies in
    a buffer or, unless it is `transposed`, in registers. Factors in f32 take
    the Ampere lowering. Products end in the order in which they start, and each
    is awaited once, in the block that started it.
  }];
  let arguments = (ins
    AnyTypeOf<[WG_Buffer, SWA_TileOf<[F16, BF16, F32]>]>:$lhs, WG_Buffer:$rhs,
    Optional<SWA_F32Tile>:$acc, UnitAttr:$transposed, UnitAttr:$transposed_lhs);
  let results = (outs WG_Future:$future);
  let assemblyFormat = [{
    $lhs (`transposed` $transposed_lhs^)? `,`
    $rhs (`transposed` $transposed^)? (`,` $acc^)? attr-dict `:`
    type($lhs) `,` qualified(type($rhs)) `->` qualified(type($future))
  }];
  let hasVerifier = 1;
}

def WG_AwaitOp : WG_Op<"await", [
    TypesMatchWith<"the result is the future's tile", "future", "tile",
                   "::llvm::cast<FutureType>($_self).getTile()">]> {
  let summary = "Waits for a product";
  let arguments = (ins WG_Future:$future);
  let results = (outs SWA_F32Tile:$tile);
  let assemblyFormat = "$future attr-dict `:` qualified(type($future))";
  let hasVerifier = 1;
}

def WG_TakeTurnOp : WG_Op<"take_turn", [WG_InConsumer]> {
  let summary = "Waits until the previous warpgroup has passed its turn";
  let description = [{
    Warpgroup 0 has the first turn. Every warpgroup takes and passes equally
    many. Turns keep one warpgroup on the tensor cores while the others do
    their arithmetic.
  }];
  let assemblyFormat = "attr-dict";
}

def WG_PassTurnOp : WG_Op<"pass_turn", [WG_InConsumer]> {
  let summary = "Lets the next warpgroup take its turn";
  let assemblyFormat = "attr-dict";
}

//===----------------------------------------------------------------------===//
// Counters
//===----------------------------------------------------------------------===//

def WG_DrawOp : WG_Op<"draw", [WG_InRole]> {
  let summary = "Takes the next number from a counter that all blocks share";
  let description = [{
    Adds one to the first element of `counter`, or makes it zero if it has
    reached `last`. What it was goes to each role's next `wg.read_draw`. One
    producer of a kernel draws, or the consumers if there is none. It reads each
    number before it draws again.
  }];
  let arguments = (ins StridedMemRefOf<[I32]>:$counter, I32:$last);
  let assemblyFormat = "$counter `,` $last attr-dict `:` type($counter)";
}

def WG_ReadDrawOp : WG_Op<"read_draw", [WG_InRole]> {
  let summary = "Waits for the next number that the block has drawn";
  let description = [{
    Every role reads every number. The one that draws may be a few ahead.
  }];
  let results = (outs I32:$number);
  let assemblyFormat = "attr-dict";
}

class WG_CounterOp<string mnemonic> : WG_Op<mnemonic, [WG_InProducer]> {
  let arguments = (ins StridedMemRefOf<[I32]>:$counters, Variadic<I32>:$indices,
                       I32:$count);
  let assemblyFormat = [{
    $counters `[` $indices `]` `,` $count attr-dict `:` type($counters)
  }];
  let hasVerifier = 1;
}

def WG_SignalOp : WG_CounterOp<"signal"> {
  let summary = "Sets a counter, once this producer's stores have landed";
}

def WG_WaitForOp : WG_CounterOp<"wait_for"> {
  let summary = "Waits until a counter has reached `count`";
  let description = [{
    Later stores of this producer follow those that the `wg.signal` did.
  }];
}

#endif // SWA_DIALECT_WG_IR_WGOPS_TD
