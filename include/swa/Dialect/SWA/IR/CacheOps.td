#ifndef SWA_DIALECT_SWA_IR_CACHEOPS_TD
#define SWA_DIALECT_SWA_IR_CACHEOPS_TD

include "swa/Dialect/SWA/IR/AttentionOps.td"

def SWA_DecodeOp : SWA_AttentionOpBase<"decode"> {
  let summary = "Causal attention of a few rows over a cache";
  let description = [{
    Row `r` of sequence `b` sits at `positions[b, r]` and sees the logical keys
    up to there under `mask`, which is causal. Position -1 marks a padding row,
    which sees nothing, anchors included. The other operands mean what they do
    in `swa.attention`; `q_start`, `kv_len` and `cu_seqlens` do not apply.

    Logical key `t` becomes a row of `k` and `v` in three steps, each optional:

    | Step | `t` becomes |
    |---|---|
    | `tree`, from `committed[b, r]` on | `ancestors[b, r, t - committed[b, r]]` |
    | `ring` of `L` slots, past its `S` sink tokens | `S + (t - S) % (L - S)` |
    | `page_table` | row `t % page_size` of page `page_table[b, t / page_size]` |

    While the keys that its sequence sees are finite, the bits of a row depend
    only on its query, its position, its mask and the keys that it sees. A row
    whose position, page or ancestor lies outside the cache gives NaN, and
    nothing outside is read.

    Unless the mask bounds the keys of a row to a few, they are cut into
    segments. With `partials`, those run side by side, which changes no bit. It
    is f32 scratch of `[batch, q_len, segments, q_heads, 8 + v_dim]`, and may
    hold anything. `countSegments` says how many are enough; a row that needs
    more gives NaN.

    ```mlir
    !q = memref<?x?x32x128xbf16>
    !kv = memref<?x16x8x128xbf16>
    !table = memref<?x?xi32>
    func.func @step(%q: !q, %k: !kv, %v: !kv, %pages: !table, %at: !table,
                    %out: !q) {
      swa.decode #swa.mask<causal, window = 1024, sink_tokens = 4>
          ins(%q, %k, %v : !q, !kv, !kv) page_table(%pages : !table)
          positions(%at : !table) outs(%out : !q)
      return
    }
    ```
  }];

  let arguments = !con(inputs, (ins
    Arg<SWA_Table<2>, "`[batch, q_len]`">:$positions,
    Arg<Optional<SWA_Table<2>>,
        "`[batch, q_len]`: the keys before a row's path">:$committed,
    Arg<Optional<SWA_Table<3>>,
        "`[batch, q_len, depth]`: the path, the row last">:$ancestors,
    Arg<AnyMemRef, "receives the result">:$out,
    Arg<Optional<AnyMemRef>, "receives the log of the denominator">:$lse,
    Arg<Optional<AnyMemRef>, "scratch">:$partials),
    settings, (ins UnitAttr:$ring));

  let assemblyFormat = inputsFormat # [{
    `positions` `(` $positions `:` type($positions) `)` (`ring` $ring^)?
    (`tree` `(` $committed^ `,` $ancestors `:`
        type($committed) `,` type($ancestors) `)`)?
    `outs` `(` $out `:` type($out) `)` (`lse` `(` $lse^ `:` type($lse) `)`)?
    (`partials` `(` $partials^ `:` type($partials) `)`)? attr-dict
  }];

  let extraClassDeclaration = declarations # [{
    /// The columns of `partials` before the values. The first two hold the
    /// softmax so far, and the third which segments a run has merged.
    static constexpr int64_t kPartialHeader = 8;
  }];
}

def SWA_AppendOp : SWA_Op<"append", [
    AttrSizedOperandSegments, DestinationStyleOpInterface,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Stores new keys and values in a cache";
  let description = [{
    Stores row `r` of sequence `b` where `swa.decode` finds the logical key
    `positions[b, r]`, divided by its scale. fp8 is rounded to the nearest even
    and saturates. A row whose position is negative, or whose position or page
    lies outside the cache, is not stored. Rows must not share a slot.

    ```mlir
    !new = memref<?x?x8x128xbf16>
    !cache = memref<?x?x8x128xf8E4M3FN>
    func.func @push(%k: !new, %v: !new, %at: memref<?x?xi32>, %scale: f32,
                    %k_cache: !cache, %v_cache: !cache) {
      swa.append ins(%k, %v : !new, !new) positions(%at : memref<?x?xi32>)
          ring k_scale(%scale : f32) outs(%k_cache, %v_cache : !cache, !cache)
          {sink_tokens = 4}
      return
    }
    ```
  }];
  let arguments = (ins
    Arg<MemRefRankOf<[F16, BF16, F32], [4]>, "the new keys">:$k,
    Arg<MemRefRankOf<[F16, BF16, F32], [4]>, "their values">:$v,
    Optional<SWA_PerHeadScale>:$k_scale, Optional<SWA_PerHeadScale>:$v_scale,
    Optional<SWA_Table<2>>:$page_table, SWA_Table<2>:$positions,
    Arg<MemRefRankOf<[AnyFloat], [4]>, "of the keys' type, or fp8">:$k_cache,
    MemRefRankOf<[AnyFloat], [4]>:$v_cache,
    DefaultValuedOptionalAttr<SWA_LayoutAttr, "Layout::BSHD">:$layout,
    UnitAttr:$ring,
    Arg<DefaultValuedOptionalAttr<I64Attr, "0">,
        "the first slots of a ring, which are never reused">:$sink_tokens);
  let assemblyFormat = [{
    (`layout` `` $layout^)? `ins` `(` $k `,` $v `:` type($k) `,` type($v) `)`
    `positions` `(` $positions `:` type($positions) `)`
    oilist(
      `ring` $ring
    | `page_table` `(` $page_table `:` type($page_table) `)`
    | `k_scale` `(` $k_scale `:` type($k_scale) `)`
    | `v_scale` `(` $v_scale `:` type($v_scale) `)`)
    `outs` `(` $k_cache `,` $v_cache `:` type($k_cache) `,` type($v_cache) `)`
    attr-dict
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    MutableOperandRange getDpsInitsMutable();
    SmallVector<Extent> getExtents();

    unsigned getLengthDim() { return getLayout() == Layout::BSHD ? 1 : 2; }
    unsigned getHeadDim() { return 3 - getLengthDim(); }
  }];
}

#endif // SWA_DIALECT_SWA_IR_CACHEOPS_TD
