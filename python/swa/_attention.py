"""The entry points that compute attention."""

from collections.abc import Sequence
from typing import Any, Generic, Literal, TypedDict, TypeVar, Unpack, overload

from swa import _arrays
from swa._backend import Backend, Operands
from swa._native import ATTENTION
from swa._options import PerHead, read_options, wrong_type

Array = TypeVar("Array")


def read_pair(name: str, value: object, first: str, second: str) -> Operands:
    if value is None:
        return {}
    if not isinstance(value, (tuple, list)) or len(value) != 2:
        raise wrong_type(name, value, f"a pair ({first}, {second})")
    return {first: value[0], second: value[1]}


def add_given(operands: Operands, optional: Operands) -> None:
    for name, x in optional.items():
        if x is not None:
            operands[name] = x


def prepare_operands(operands: Operands) -> Backend:
    """Brings the operands into the form that the backend of the first one runs."""
    first = next(iter(operands))
    backend = _arrays.find_backend(operands[first])
    if backend is None:
        operands |= {name: _arrays.view_foreign(name, x) for name, x in operands.items()}
        backend = _arrays.require_backend(first, operands[first])
    backend.prepare(operands)
    # Paged keys start nowhere, so beside `kv_len` their offsets are not read.
    if "page_table" in operands and "cu_seqlens_q" in operands and "kv_len" in operands:
        operands.setdefault("cu_seqlens_k", operands["cu_seqlens_q"])
    return backend


def return_like(q: Any, backend: Backend, operands: Operands, out: Any, return_lse: bool) -> Any:
    """What a call returns, in the library of `q`."""
    if isinstance(q, backend.array_type):
        return (operands["out"], operands["lse"]) if return_lse else operands["out"]
    convert = _arrays.get_foreign_converter(q)
    result = convert(operands["out"]) if out is None else out
    return (result, convert(operands["lse"])) if return_lse else result


class SharedKeywords(TypedDict, Generic[Array], total=False):
    """For type checkers: the keywords of both `attention` and `decode`, but for `return_lse`."""

    window: PerHead
    chunk: int | None
    sink_tokens: PerHead
    sink_logits: Array | Sequence[float] | None
    anchors: tuple[Array, Array] | None
    softcap: float | None
    scale: float | None
    kv_first: int | Array | Sequence[int] | None
    page_table: Array | None
    k_scale: float | Array | Sequence[float] | None
    v_scale: float | Array | Sequence[float] | None
    layout: Literal["bshd", "bhsd"]
    out: Array | None


class _Keywords(SharedKeywords[Array], total=False):
    causal: bool
    lookahead: PerHead
    q_start: int | Array | Sequence[int] | None
    kv_len: int | Array | Sequence[int] | None
    cu_seqlens_q: Array | Sequence[int] | None
    cu_seqlens_k: Array | Sequence[int] | None


@overload
def attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    return_lse: Literal[False] = False,
    **options: Unpack[_Keywords[Array]],
) -> Array: ...
@overload
def attention(
    q: Array, k: Array, v: Array, *, return_lse: Literal[True], **options: Unpack[_Keywords[Array]]
) -> tuple[Array, Array]: ...
@overload
def attention(
    q: Array, k: Array, v: Array, *, return_lse: bool, **options: Unpack[_Keywords[Array]]
) -> Array | tuple[Array, Array]: ...
def attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    causal: bool = True,
    window: PerHead = None,
    lookahead: PerHead = None,
    chunk: int | None = None,
    sink_tokens: PerHead = 0,
    sink_logits: Array | Sequence[float] | None = None,
    anchors: tuple[Array, Array] | None = None,
    softcap: float | None = None,
    scale: float | None = None,
    q_start: int | Array | Sequence[int] | None = None,
    kv_len: int | Array | Sequence[int] | None = None,
    kv_first: int | Array | Sequence[int] | None = None,
    cu_seqlens_q: Array | Sequence[int] | None = None,
    cu_seqlens_k: Array | Sequence[int] | None = None,
    page_table: Array | None = None,
    k_scale: float | Array | Sequence[float] | None = None,
    v_scale: float | Array | Sequence[float] | None = None,
    layout: Literal["bshd", "bhsd"] = "bshd",
    return_lse: bool = False,
    out: Array | None = None,
) -> Array | tuple[Array, Array]:
    """Computes `softmax(scale * q k^T) v` over the keys that the mask leaves visible.

    Query row `i` sits at position `p = q_start + i`, and sees key `j` when

        (p - window < j <= p + lookahead and j // chunk == p // chunk or j < sink_tokens)
        and (j <= p or not causal)

    A row that sees nothing gives zeros. Keys that no row sees may hold NaN.

    Args:
        q: `[batch, q_len, q_heads, dim]`, in f16, bf16 or f32.
        k: `[batch, kv_len, kv_heads, dim]`, in the type of `q` or in fp8. `kv_heads` divides
            `q_heads`.
        v: `[batch, kv_len, kv_heads, v_dim]`, in the type of `k`.
        causal: No query sees a later key.
        window: How many keys a query sees, its own included. A list has an entry for each KV
            head, `None` for a head without a window.
        lookahead: Without `causal`, how many later keys it sees; `window - 1` by default.
        chunk: Queries see only the keys of their own chunk of this many positions.
        sink_tokens: How many leading keys stay visible; may be a list like `window`.
        sink_logits: `[q_heads]`. Each joins its head's softmax denominator, with no value.
        anchors: `(k_anchor, v_anchor)`, more keys that every row sees, in the type of `q`.
        softcap: Scores become `softcap * tanh(score / softcap)`.
        scale: `1 / sqrt(dim)` by default.
        q_start: The position of the first query, `kv_len - q_len` by default. This and the next
            two are an int or one for each sequence.
        kv_len: Keys from here on do not exist.
        kv_first: Keys before this do not exist. Sink tokens and chunks count from it.
        cu_seqlens_q: `[batch + 1]`, where each packed sequence starts and the last one ends.
            `q`, `k`, `v` and the result are then `[tokens, heads, dim]`.
        cu_seqlens_k: The same for the keys.
        page_table: `[batch, table_len]`. `k` and `v` are then `[pages, page_size, kv_heads, dim]`,
            also for packed queries, which take `kv_len` or `cu_seqlens_k`.
        k_scale: A key is its stored value times this: a number, or one for each KV head.
        v_scale: The same for the values.
        layout: With "bhsd", heads come before positions in all arrays of rank 4.
        return_lse: Also return the log of each row's denominator: f32,
            `[batch, q_heads, q_len]`, or `[q_heads, tokens]` if packed.
        out: Receives the result.

    Returns:
        An array of the kind and type of `q` with rows of `v_dim`, or that and `lse`.

    Raises:
        TypeError, ValueError: Names the argument, what it was and what is allowed.
    """
    options = read_options(causal, window, lookahead, chunk, sink_tokens, softcap, scale, layout)
    operands: Operands = {"q": q, "k": k, "v": v}
    # Most calls have none of these, and looking at each would be a tenth of their cost.
    if not (
        q_start is kv_len is kv_first is cu_seqlens_q is cu_seqlens_k is None
        and anchors is page_table is sink_logits is k_scale is v_scale is out is None
    ):
        optional = {
            "q_start": q_start,
            "kv_len": kv_len,
            "kv_first": kv_first,
            "cu_seqlens_q": cu_seqlens_q,
            "cu_seqlens_k": cu_seqlens_k,
            "page_table": page_table,
            "sink_logits": sink_logits,
            "k_scale": k_scale,
            "v_scale": v_scale,
            "out": out,
        }
        add_given(operands, optional)
        operands |= read_pair("anchors", anchors, "k_anchor", "v_anchor")
    backend, return_lse = _arrays.find_backend(q), bool(return_lse)
    if backend is None or not backend.run(ATTENTION, options, operands, return_lse, False):
        backend = prepare_operands(operands)
        backend.attention(options, operands, return_lse)
    result: Array = return_like(q, backend, operands, out, return_lse)
    return result
