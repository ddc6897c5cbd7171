#ifndef SWA_DIALECT_SWA_IR_BACKWARDOPS_TD
#define SWA_DIALECT_SWA_IR_BACKWARDOPS_TD

include "swa/Dialect/SWA/IR/AttentionOps.td"

def SWA_Sweeps : I32Enum<"Sweeps", "how the gradients are summed", [
    I32EnumCase<"Two", 0, "two">, I32EnumCase<"Paired", 1, "paired">,
    I32EnumCase<"Sliding", 2, "sliding">,
    I32EnumCase<"Ordered", 3, "ordered">]> {
  let cppNamespace = "::mlir::swa";
}
def SWA_SweepsAttr : EnumAttr<SWA_Dialect, SWA_Sweeps, "sweeps"> {
  let assemblyFormat = "`<` $value `>`";
}

def SWA_AttentionBackwardOp : SWA_AttentionOpBase<"attention_backward"> {
  let summary = "Gradients of `swa.attention`";
  let description = [{
    Takes what a `swa.attention` took and gave, and the gradients of a loss
    with respect to its `out` and perhaps its `lse`. Writes every element of
    the gradients of its inputs. With `p = exp(score - lse)` for visible keys,

        delta = dot(d_out, out) - d_lse      ds = p * (dot(d_out, v) - delta)
        dq = scale * ds k     dk = scale * ds^T q     dv = p^T d_out
        d_sink_logits = -sum(exp(sink_logit - lse) * delta)

    where `softcap`, `k_scale` and `v_scale` add their factors. Rows that see
    nothing and keys that no row sees get zeros. Sums have a fixed order, so
    equal operands give equal bits. The op works on memrefs, with keys of the
    queries' type and head sizes up to 256.

    A gradient has the shape and the type of what it is the gradient of. The
    scratch arrays need no initial values, and hold none of use afterwards:

    | Scratch | Needed | Shape |
    |---|---|---|
    | `row_stats` | always | like `q`, with rows of 16 bf16 |
    | `key_sums` | with sink tokens or anchors | f32 `[batch, chunks, sink_tokens + anchors, 2 * kv_heads, max(dim, v_dim)]` |
    | `logit_sums` | with sink logits | f32 `[q_heads, 128]` |
    | `dq_sums` | never | like `q`, in f32 |
    | `turns` | with `dq_sums` | i32 `[batch, q_heads, q_len + 1]` |
    | `band_sums` | never | f32 `[parts, batch, kv_len, 2 * kv_heads, max(dim, v_dim)]`; packed, without `batch` |
    | `counter` | never | as in `swa.attention` |
    | `samples` | never | f32 `[q_heads, 128]` |

    Packed sequences take no `dq_sums`.

    Every query adds to the gradients of sink tokens and anchors. Each
    sequence's queries are cut into `chunks`, any number from 1 on, which run
    in parallel. `sink_tokens` is the most that any head has.

    Few keys leave much of a GPU idle, however many queries see them. With
    `band_sums`, all sweeps but `sliding` share each key's queries among
    `parts`, any number from 1 on, which run in parallel. Those of `ordered`
    take whole query heads, so more than a group has gain nothing.

    `sweeps` pins how the gradients are summed, which changes them only by
    rounding. The CPU has only `two`.

    | `sweeps` | Products | Sums |
    |---|---|---|
    | `two` | 7 | `dq` in one sweep, `dk` and `dv` in another |
    | `paired` | 7 | the same, with a member for `dk` and one for `dv` |
    | `sliding` | 5 | all three, by a team whose keys cover the band |
    | `ordered` | 5 | all three, by teams that add to `dq_sums` in turn |

    The last two take `delta` from the rounded `out`, which is too coarse for
    rows that put nearly all their weight on one key. With `samples` they check
    128 rows of each head, and two sweeps redo the heads that need it. Without
    `samples` they run only if pinned.

    ```mlir
    !q = memref<?x?x32x128xbf16>
    !kv = memref<?x?x8x128xbf16>
    !lse = memref<?x32x?xf32>
    !stats = memref<?x?x32x16xbf16>
    func.func @gradients(%q: !q, %k: !kv, %v: !kv, %out: !q, %lse: !lse,
                         %d_out: !q, %dq: !q, %dk: !kv, %dv: !kv,
                         %stats: !stats) {
      swa.attention_backward #swa.mask<causal, window = 1024>
          ins(%q, %k, %v : !q, !kv, !kv) forward(%out, %lse : !q, !lse)
          d_out(%d_out : !q) outs(%dq, %dk, %dv : !q, !kv, !kv)
          row_stats(%stats : !stats)
      return
    }
    ```
  }];

  let arguments = !con(inputs, (ins
    Arg<AnyMemRef, "the result of the forward pass">:$out,
    Arg<AnyMemRef, "its `lse`">:$lse,
    Arg<AnyMemRef, "the gradient of `out`">:$d_out,
    Arg<Optional<AnyMemRef>, "the gradient of `lse`; zero if absent">:$d_lse,
    AnyMemRef:$dq, AnyMemRef:$dk, AnyMemRef:$dv,
    Optional<AnyMemRef>:$d_sink_logits,
    Optional<AnyMemRef>:$dk_anchor, Optional<AnyMemRef>:$dv_anchor,
    AnyMemRef:$row_stats,
    Optional<AnyMemRef>:$key_sums, Optional<AnyMemRef>:$logit_sums,
    Optional<AnyMemRef>:$dq_sums, Optional<AnyMemRef>:$turns,
    Optional<AnyMemRef>:$band_sums, Optional<SWA_Counter>:$counter,
    Optional<AnyMemRef>:$samples),
    settings, (ins
    Arg<OptionalAttr<SWA_ScheduleAttr>,
        "`schedule` shapes the sweep for `dq`; this, for `dk` and `dv`">
        :$key_schedule,
    OptionalAttr<SWA_SweepsAttr>:$sweeps));

  let assemblyFormat = inputsFormat # [{
    `forward` `(` $out `,` $lse `:` type($out) `,` type($lse) `)`
    `d_out` `(` $d_out `:` type($d_out) `)`
    (`d_lse` `(` $d_lse^ `:` type($d_lse) `)`)?
    `outs` `(` $dq `,` $dk `,` $dv `:` type($dq) `,` type($dk) `,` type($dv) `)`
    (`d_sink_logits` `(` $d_sink_logits^ `:` type($d_sink_logits) `)`)?
    (`d_anchors` `(` $dk_anchor^ `,` $dv_anchor `:`
        type($dk_anchor) `,` type($dv_anchor) `)`)?
    `row_stats` `(` $row_stats `:` type($row_stats) `)`
    (`key_sums` `(` $key_sums^ `:` type($key_sums) `)`)?
    (`logit_sums` `(` $logit_sums^ `:` type($logit_sums) `)`)?
    (`dq_sums` `(` $dq_sums^ `,` $turns `:`
        type($dq_sums) `,` type($turns) `)`)?
    (`band_sums` `(` $band_sums^ `:` type($band_sums) `)`)?
    (`counter` `(` $counter^ `:` type($counter) `)`)?
    (`samples` `(` $samples^ `:` type($samples) `)`)?
    attr-dict
  }];

  let extraClassDeclaration = declarations # [{
    static constexpr int64_t kMaxHeadSize = 256;
    /// The columns of `row_stats`, of `logit_sums` and of `samples`.
    static constexpr int64_t kRowStats = 16, kLogitSums = 128, kSamples = 128;

    /// The most sink tokens that any head has.
    int64_t getSinkTokens();
  }];
}

#endif // SWA_DIALECT_SWA_IR_BACKWARDOPS_TD
