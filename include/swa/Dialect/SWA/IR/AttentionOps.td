#ifndef SWA_DIALECT_SWA_IR_ATTENTIONOPS_TD
#define SWA_DIALECT_SWA_IR_ATTENTIONOPS_TD

include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "swa/Dialect/SWA/IR/AttentionInterface.td"
include "swa/Dialect/SWA/IR/SWAAttrs.td"

def SWA_Array : AnyTypeOf<[AnyRankedTensor, AnyMemRef]>;
class SWA_ListOf<list<Type> elements>
    : AnyTypeOf<[1DTensorOf<elements>, MemRefRankOf<elements, [1]>]>;
def SWA_Positions : SWA_ListOf<[I32, I64]>;
def SWA_PerSequence : AnyTypeOf<[Index, SWA_Positions]>;
def SWA_Counter : Type<And<[MemRefRankOf<[I32], [1]>.predicate,
    CPred<"::llvm::cast<::mlir::MemRefType>($_self).getDimSize(0) == 1">]>,
    "memref of one i32", "::mlir::MemRefType">;
class SWA_Table<int rank> : MemRefRankOf<[I32, I64], [rank]>;
def SWA_PerHeadScale : AnyTypeOf<[F32, SWA_ListOf<[F32]>]>;

// What the forward, the backward and the decoding op share.
class SWA_AttentionOpBase<string mnemonic> : SWA_Op<mnemonic, [
    AttrSizedOperandSegments, DestinationStyleOpInterface,
    SWA_AttentionOpInterface,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  dag inputs = (ins
    Arg<SWA_Array, "queries: f16, bf16 or f32">:$q,
    Arg<SWA_Array, "keys: the queries' type, or fp8">:$k,
    Arg<SWA_Array, "values: the keys' type">:$v,
    Arg<Optional<SWA_PerSequence>,
        "position of the first query; `kv_len - q_len` if absent">:$q_start,
    Arg<Optional<SWA_PerSequence>, "keys from here on do not exist">:$kv_len,
    Arg<Optional<SWA_PerSequence>,
        "keys before this do not exist; the mask counts from it">:$kv_first,
    Arg<Optional<SWA_Positions>,
        "first query of each packed sequence, then the end">:$cu_seqlens_q,
    Arg<Optional<SWA_Positions>, "the same for keys">:$cu_seqlens_k,
    Arg<Optional<SWA_ListOf<[F32, F16, BF16]>>,
        "a logit per query head that joins the denominator">:$sink_logits,
    Arg<Optional<SWA_Array>,
        "keys that every row sees, of the queries' type">:$k_anchor,
    Arg<Optional<SWA_Array>, "their values">:$v_anchor,
    Arg<Optional<SWA_PerHeadScale>,
        "factor of `k`: one, or one per KV head">:$k_scale,
    Arg<Optional<SWA_PerHeadScale>, "factor of `v`, likewise">:$v_scale,
    Arg<Optional<SWA_Table<2>>,
        "the pages of `k` and `v` that each sequence has">:$page_table);
  dag settings = (ins
    SWA_MaskAttr:$mask,
    DefaultValuedOptionalAttr<SWA_LayoutAttr, "Layout::BSHD">:$layout,
    Arg<OptionalAttr<F64Attr>, "`1 / sqrt(dim)` if absent">:$scale,
    Arg<OptionalAttr<F64Attr>,
        "scores become `softcap * tanh(score / softcap)`">:$softcap,
    Arg<OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>,
        "a hint at `batch * q_len`, for the cost model">:$expected_queries,
    OptionalAttr<SWA_ScheduleAttr>:$schedule);
  string inputsFormat = [{
    qualified($mask) (`layout` `` $layout^)?
    `ins` `(` $q `,` $k `,` $v `:` type($q) `,` type($k) `,` type($v) `)`
    oilist(
      `q_start` `(` $q_start `:` type($q_start) `)`
    | `kv_len` `(` $kv_len `:` type($kv_len) `)`
    | `kv_first` `(` $kv_first `:` type($kv_first) `)`
    | `cu_seqlens` `(` $cu_seqlens_q `,` $cu_seqlens_k `:`
        type($cu_seqlens_q) `,` type($cu_seqlens_k) `)`
    | `sink_logits` `(` $sink_logits `:` type($sink_logits) `)`
    | `anchors` `(` $k_anchor `,` $v_anchor `:`
        type($k_anchor) `,` type($v_anchor) `)`
    | `k_scale` `(` $k_scale `:` type($k_scale) `)`
    | `v_scale` `(` $v_scale `:` type($v_scale) `)`
    | `page_table` `(` $page_table `:` type($page_table) `)`)
  }];
  string declarations = [{
    MutableOperandRange getDpsInitsMutable();
    SmallVector<Extent> getExtents();
  }];
  let extraClassDeclaration = declarations;
  let hasVerifier = 1;
}

def SWA_AttentionOp : SWA_AttentionOpBase<"attention"> {
  let summary = "Masked softmax attention";
  let description = [{
    Computes `softmax(scale * q k^T) v` over the keys that `mask` leaves
    visible. Query row `i` sits at position `q_start + i`, and query head `h`
    reads KV head `h / (q_heads / kv_heads)`. Statistics and sums are f32. A
    row that sees nothing gives zeros, and its `lse` is its sink logit or minus
    infinity. Keys that no row of a sequence sees may hold NaN.

    | Operand | Shape in layout `bshd` |
    |---|---|
    | `q` | `[batch, q_len, q_heads, dim]` |
    | `k`, `k_anchor` | `[batch, keys, kv_heads, dim]` |
    | `v`, `v_anchor` | `[batch, keys, kv_heads, v_dim]` |
    | `out` | `[batch, q_len, q_heads, v_dim]` |
    | `lse` | `[batch, q_heads, q_len]`, in either layout |

    Batch and lengths may be dynamic; head counts and head sizes are static.
    Memrefs may have any strides. With `cu_seqlens`, `q`, `k`, `v` and `out`
    are `[tokens, heads, size]` and `lse` is `[q_heads, tokens]`; rows past the
    last sequence see nothing.

    With `page_table`, a memref of `[batch, table_len]`, `k` and `v` are
    `[pages, page_size, kv_heads, size]`, also beside packed queries. Key `t` is
    row `t % page_size` of page `page_table[b, t / page_size]`. A sequence has
    `kv_len` keys, or else those that `cu_seqlens` counts, or else all that its
    table holds. A row that sees a page outside `k` gives NaN.

    Few queries leave most of a GPU idle, however many keys they see. With
    `partials`, an f32 memref of `[batch, q_len, segments, q_heads, 8 + v_dim]`
    that may hold anything, each row's keys are cut into that static number of
    `segments`, which run side by side. Packed sequences have no `batch` there.

    Blocks take fixed shares of the work, which sequences of different lengths
    make unequal. With `counter`, a `memref<1xi32>` that may hold anything, they
    take it as they come free. That changes no bit.

    ```mlir
    !q = memref<?x?x32x128xbf16>
    !kv = memref<?x?x8x128xbf16>
    func.func @streaming(%q: !q, %k: !kv, %v: !kv, %out: !q, %start: index) {
      swa.attention #swa.mask<causal, window = 1024, sink_tokens = 4>
          ins(%q, %k, %v : !q, !kv, !kv) q_start(%start : index)
          outs(%out : !q)
      return
    }
    ```
  }];

  let arguments = !con(inputs, (ins
    Arg<SWA_Array, "receives the result">:$out,
    Arg<Optional<SWA_Array>, "receives the log of the denominator">:$lse,
    Arg<Optional<AnyMemRef>, "scratch for segments of the keys">:$partials,
    Arg<Optional<SWA_Counter>, "scratch that deals out the work">:$counter),
    settings);
  let results = (outs
    Res<Variadic<AnyRankedTensor>, "on tensors, `out` and `lse`">:$results);

  let assemblyFormat = inputsFormat # [{
    `outs` `(` $out `:` type($out) `)` (`lse` `(` $lse^ `:` type($lse) `)`)?
    (`partials` `(` $partials^ `:` type($partials) `)`)?
    (`counter` `(` $counter^ `:` type($counter) `)`)?
    attr-dict (`->` type($results)^)?
  }];
  let extraClassDeclaration = declarations # [{
    /// The `segments` of `partials`; 1 without it.
    int64_t countSegments();
  }];
  let hasCanonicalizer = 1;
}

#endif // SWA_DIALECT_SWA_IR_ATTENTIONOPS_TD
