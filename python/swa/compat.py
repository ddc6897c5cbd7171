"""Drop-in entry points of Triton kernels that swa replaces.

Arrays are `[batch, heads, length, dim]`, but for those of `row_attention`.
"""

from typing import Any, TypeVar

from swa import _arrays
from swa._attention import attention
from swa._decode import decode
from swa._options import is_integer, wrong_type

__all__ = [
    "attention_triton_wrapper",
    "flash_attention_triton",
    "flash_swda_with_sink",
    "paged_fieldprint_attention",
    "row_attention",
    "triton_fa",
]

Array = TypeVar("Array")


def flash_attention_triton(
    Q: Array,
    K: Array,
    V: Array,
    causal: bool = False,
    scale: float | None = None,
    sliding_window: int = -1,
    num_sinks: int = 0,
) -> Array:
    """Attention with a window, if `sliding_window` is positive, and sink tokens.

    Both apply only when `causal`. Unlike in the original, no query sees a later sink token.
    """
    if not is_integer(sliding_window):
        raise wrong_type("sliding_window", sliding_window, "an int")
    window, sink_tokens = (
        (sliding_window, num_sinks) if causal and sliding_window > 0 else (None, 0)
    )
    return attention(
        Q, K, V, causal=causal, window=window, sink_tokens=sink_tokens, scale=scale, layout="bhsd"
    )


def flash_swda_with_sink(
    q: Array,
    k: Array,
    v: Array,
    window_size: int,
    sink_size: int = 0,
    is_causal: bool = True,
    scale: float | None = None,
) -> Array:
    """Attention with a window, sink tokens and grouped heads."""
    return attention(
        q,
        k,
        v,
        causal=is_causal,
        window=window_size,
        sink_tokens=sink_size,
        scale=scale,
        layout="bhsd",
    )


def _view_int8_as_fp8(name: str, array: Any) -> Any:
    backend = _arrays.find_backend(array)
    if backend is None or array.dtype != backend.library.int8:
        return array
    if hasattr(backend.library, "float8_e5m2"):
        return array.view(backend.library.float8_e5m2)
    try:
        import ml_dtypes
    except ImportError:
        raise TypeError(f"'{name}' holds fp8 bits; NumPy needs ml_dtypes for those") from None
    return array.view(ml_dtypes.float8_e5m2)


def triton_fa(
    q: Array, k: Array, v: Array, sm_scale: float, is_causal: bool, start_position: int
) -> Array:
    """Attention whose first query is at `start_position`. int8 `k` and `v` hold f8E5M2 bits.

    The original's mask has the opposite sign and gives NaN rows for a positive position; this
    follows its loop bounds.
    """
    k, v = _view_int8_as_fp8("k", k), _view_int8_as_fp8("v", v)
    return attention(
        q, k, v, causal=is_causal, scale=sm_scale, q_start=start_position, layout="bhsd"
    )


def attention_triton_wrapper(q: Array, k: Array, v: Array, head_dim: int) -> Array:
    """Causal `triton_fa` from position 0, scaled by `1 / sqrt(head_dim)`."""
    if head_dim < 1:
        raise ValueError(f"'head_dim' is {head_dim}; expected at least 1")
    return triton_fa(q, k, v, head_dim**-0.5, is_causal=True, start_position=0)


def paged_fieldprint_attention(
    q: Array, k_ctx: Array, v_ctx: Array, k_anchor: Array, v_anchor: Array
) -> Array:
    """Attention without a mask over the context and the anchors, in one softmax."""
    return attention(q, k_ctx, v_ctx, causal=False, anchors=(k_anchor, v_anchor), layout="bhsd")


def row_attention(
    q: Any,
    k_cache: Any,
    v_cache: Any,
    pos: Any,
    scale: float,
    out: Any = None,
    block_n: int = 64,
    cl: Any = None,
    anc: Any = None,
) -> Any:
    """Decodes the rows `q`, `[rows, heads, dim]`, over one cache, `[kv_heads, max_len, dim]`.

    Row `i` sees the keys up to `pos[i]`. `cl` and `anc` are the `committed` and `ancestors` of a
    tree. All three may have more rows than `q`. `block_n` changes nothing.
    """
    if (cl is None) != (anc is None):
        raise ValueError("one of 'cl' and 'anc' is given; expected both or neither")
    arrays = {"q": (q, 3), "k_cache": (k_cache, 3), "v_cache": (v_cache, 3), "pos": (pos, 1)}
    optional = {"out": (out, 3), "cl": (cl, 1), "anc": (anc, 2)}
    for name, (array, rank) in (arrays | optional).items():
        if name in arrays or array is not None:
            _arrays.require_backend(name, array)
            if array.ndim != rank:
                raise ValueError(f"'{name}' has rank {array.ndim}; expected {rank}")

    rows = q.shape[0]
    result = decode(
        q[None],
        k_cache.swapaxes(0, 1)[None],
        v_cache.swapaxes(0, 1)[None],
        pos[None, :rows],
        scale=scale,
        tree=None if cl is None else (cl[None, :rows], anc[None, :rows]),
        out=None if out is None else out[None],
    )
    return result[0] if out is None else out
