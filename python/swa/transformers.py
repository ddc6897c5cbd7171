"""Importing this module gives Hugging Face Transformers `attn_implementation="swa"`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import causal_mask_function

import swa
import swa.pytorch
from swa._model_masks import Mask, find_offsets, read_mask, unsupported
from swa._streaming import NewKeys, StreamingCache

__all__ = ["StreamingCache"]

# Arguments by which some models change their attention.
_REFUSED = {
    "position_bias": "a bias on the scores",
    "head_mask": "a mask over heads",
    "indices": "keys chosen for each query",
    "cache": "continuous batching",
}


def _make_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: int | Tensor = 0,
    kv_offset: int = 0,
    mask_function: Callable[..., Any] = causal_mask_function,
    attention_mask: Tensor | Mask | None = None,
    device: torch.device | str = "cpu",
    **_: Any,
) -> Mask:
    # For a static cache `generate` makes the mask, and the model then asks again.
    if isinstance(attention_mask, Mask):
        return attention_mask
    shape = batch_size, q_length, kv_length
    mask: Mask = read_mask(mask_function, attention_mask, shape, q_offset, kv_offset, device)
    return mask


def _check_arguments(arguments: dict[str, Any]) -> None:
    if dropout := arguments.get("dropout"):
        raise unsupported(f"attention dropout, which is {dropout} here")
    if arguments.get("output_attentions"):
        raise unsupported("returned attention weights ('output_attentions')")
    for name, meaning in _REFUSED.items():
        if arguments.get(name) is not None:
            raise unsupported(f"{meaning} ('{name}')")


def _require_mask(module: torch.nn.Module, mask: object, arguments: dict[str, Any]) -> Mask:
    if isinstance(mask, Mask):
        return mask
    if mask is not None:
        raise unsupported(f"an arbitrary mask, here of shape {list(getattr(mask, 'shape', ()))}")
    # Layers that make no mask, such as those over an image, say what they want in arguments.
    if (causal := arguments.get("is_causal")) is None:
        causal = getattr(module, "is_causal", True)
    return Mask(causal=causal, window=arguments.get("sliding_window"))


def _find_packing(mask: Mask, batch: int, arguments: dict[str, Any]) -> tuple[Any, Any]:
    """The offsets of packed queries and keys, or `None` twice."""
    if (q_offsets := arguments.get("cu_seq_lens_q")) is not None:
        if mask.is_padded:
            raise unsupported("'cu_seq_lens_q' together with padding")
        return q_offsets, arguments.get("cu_seq_lens_k")

    # Transformers leaves packing out of the mask if there is a cache, and some models always do.
    positions = arguments.get("position_ids")
    if mask.may_be_packed and positions is not None and positions.ndim == 2:
        is_start = (positions == 0).expand(batch, -1)
        if torch.compiler.is_compiling():
            message = "swa: pass 'cu_seq_lens_q' and 'cu_seq_lens_k' to compile this packed batch"
            torch._assert_async(~is_start[:, 1:].any(), message)
        else:
            mask.offsets, mask.may_be_packed = find_offsets(is_start), False
    return mask.offsets, mask.offsets


def _place(x: Any, beside: Tensor) -> Any:
    """A model's layers may be on several devices."""
    return x.to(beside.device) if isinstance(x, Tensor) and x.device != beside.device else x


def _attend_padded(q: Tensor, k: Tensor, v: Tensor, mask: Mask, options: dict[str, Any]) -> Tensor:
    options = options | {"causal": mask.causal, "q_start": _place(mask.q_start, q)}
    is_split = len(mask.runs) > 1
    parts: list[Any] = []
    for first, end in mask.runs:
        options |= {"kv_first": _place(first, q), "kv_len": _place(end, q)}
        parts.append(swa.attention(q, k, v, return_lse=is_split, **options))
        options["sink_logits"] = None
    out: Tensor = swa.merge(parts)[0] if is_split else parts[0]
    return out


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor | NewKeys,
    value: Tensor,
    attention_mask: object,
    **arguments: Any,
) -> tuple[Tensor, None]:
    """Takes heads before positions, and returns positions before heads."""
    _check_arguments(arguments)
    mask = _require_mask(module, attention_mask, arguments)
    options: dict[str, Any] = {
        "scale": arguments.get("scaling"),
        "softcap": arguments.get("softcap"),
        "sink_logits": arguments.get("s_aux"),
    }
    q_offsets, k_offsets = _find_packing(mask, query.shape[0], arguments)
    if isinstance(key, NewKeys):
        if mask.is_padded or q_offsets is not None:
            raise ValueError("StreamingCache does not support padded or packed batches")
        qkv = query.transpose(1, 2), key.keys.transpose(1, 2), value.transpose(1, 2)
        return key.layer.attend(module, qkv, mask, arguments.get("position_ids"), options), None

    options |= {"window": mask.window, "chunk": mask.chunk}
    if q_offsets is None and mask.positions is not None and not torch.is_grad_enabled():
        # The host bounds such a step, and a single row needs no transposing beforehand.
        positions, first = _place(mask.positions, query), _place(mask.runs[0][0], query)
        step = swa.decode(query, key, value, positions, kv_first=first, layout="bhsd", **options)
        return step.transpose(1, 2), None

    q, k, v = query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2)
    if q_offsets is None:
        return _attend_padded(q, k, v, mask, options), None

    options |= {"causal": mask.causal, "cu_seqlens_q": q_offsets.to(q.device)}
    options["cu_seqlens_k"] = None if k_offsets is None else k_offsets.to(q.device)
    out = swa.attention(q.flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1), **options)
    return out.unflatten(0, q.shape[:2]), None


AttentionInterface.register("swa", _attend)
AttentionMaskInterface.register("swa", _make_mask)
