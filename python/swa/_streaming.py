"""A cache for Transformers that keeps the first tokens and a window, as StreamingLLM does."""

from typing import Any, NoReturn

import torch
from torch import Tensor
from transformers import Cache
from transformers.cache_utils import CacheLayerMixin
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

import swa
from swa._model_masks import Mask
from swa._options import is_integer, wrong_type

# In these, all layers turn the first half of each head against the second, by the same angles.
_MODEL_TYPES = ("gemma2", "gpt_oss", "llama", "mistral", "qwen2", "qwen3")
# The others change their frequencies as the text grows.
_ROPE_TYPES = ("default", "linear", "llama3", "yarn")


def _refuse(what: str) -> NoReturn:
    raise ValueError(f"StreamingCache does not support {what}")


def _find_frequencies(module: Any, dim: int) -> Tensor:
    config = module.config
    if config.model_type not in _MODEL_TYPES:
        _refuse(f"the model type '{config.model_type}'; expected one of {_MODEL_TYPES}")
    rope_type = config.rope_parameters["rope_type"]
    if rope_type not in _ROPE_TYPES:
        _refuse(f"the rope type '{rope_type}'; expected one of {_ROPE_TYPES}")
    # A cast rounds the model's frequencies too, and they are out of a cache's reach.
    dtype = next(module.parameters()).dtype
    if dtype in (torch.float16, torch.bfloat16) and config.dtype not in (dtype, None):
        _refuse(f"a model that was cast from {config.dtype}; load it with dtype={dtype}")
    if rope_type == "default":
        powers: Tensor = config.rope_parameters["rope_theta"] ** (torch.arange(0, dim, 2) / dim)
        return 1 / powers
    frequencies: Tensor = ROPE_INIT_FUNCTIONS[rope_type](config)[0]
    return frequencies


def _rotate(x: Tensor, angles: Tensor) -> Tensor:
    """Turns `[batch, rows, heads, dim]` by `[batch, rows, dim / 2]`."""
    turn = torch.polar(torch.ones_like(angles), angles).to(torch.complex64)[:, :, None]
    turned = torch.complex(*x.float().chunk(2, -1)) * turn
    return torch.cat([turned.real, turned.imag], -1).to(x.dtype)


class NewKeys:
    """Stands for the keys between a cache's `update` and the attention, which stores them."""

    def __init__(self, layer: "_StreamingLayer", keys: Tensor) -> None:
        self.layer, self.keys = layer, keys

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError('StreamingCache needs a model with attn_implementation="swa"')


class _StreamingLayer(CacheLayerMixin):  # type: ignore[no-untyped-call]
    """`keys` and `values` are `[batch, sink_tokens + window, heads, dim]`: sinks, then a ring."""

    is_sliding = False
    supports_early_init = False
    keys: Tensor
    values: Tensor

    def __init__(self, window: int, sink_tokens: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.window, self.sink_tokens = window, sink_tokens
        self.cumulative_length = 0
        self.frequencies: Tensor | None = None

    def lazy_initialization(self, key_states: Tensor, value_states: Tensor) -> None:
        batch, heads = key_states.shape[:2]
        self.keys, self.values = (
            x.new_zeros(batch, self.sink_tokens + self.window, heads, x.shape[-1])
            for x in (key_states, value_states)
        )
        self.is_initialized = True

    def update(self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any) -> Any:
        if key_states.requires_grad or value_states.requires_grad:
            _refuse("gradients; call the model under torch.no_grad()")
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
        return NewKeys(self, key_states), value_states

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        return query_length, self.cumulative_length

    def get_seq_length(self) -> int:
        return self.cumulative_length

    def get_max_length(self) -> int:
        return -1

    def crop(self, tokens_to_remove: int) -> None:
        _refuse("taking tokens back, as assisted generation does")

    def attend(
        self,
        module: torch.nn.Module,
        qkv: tuple[Tensor, Tensor, Tensor],
        mask: Mask,
        position_ids: Tensor | None,
        options: dict[str, Any],
    ) -> Tensor:
        """Attention of new rows over themselves and the cache, which then holds them."""
        q, k, v = qkv
        if not mask.causal:
            _refuse("attention that is not causal")
        if self.frequencies is None:
            self.frequencies = _find_frequencies(module, q.shape[-1]).to(q.device)
        if position_ids is None:
            _refuse("a model that keeps 'position_ids' from its attention")

        # The model's angles are f32 products, which lose the position as it grows. Repeating the
        # product finds the very angles that it used, and so the turn to the exact ones.
        used = (position_ids[..., None].float() @ self.frequencies[None]).double()
        seen, rows = self.cumulative_length, q.shape[1]
        places = torch.arange(seen, seen + rows, dtype=torch.float64, device=q.device)[:, None]
        correction = places * self.frequencies - used
        q_window, k = _rotate(q, correction), _rotate(k, correction)

        # A layer whose own window is shorter needs no help, and has never seen distant sinks.
        if mask.window is not None and mask.window < self.window:
            out = self._attend_window(q_window, k, v, 0, mask.window, options)[0]
        else:
            out, lse = self._attend_window(q_window, k, v, self.sink_tokens, self.window, options)
            if self.sink_tokens:
                # To the sinks, no row is further on than the last place in the cache.
                near = places.clamp(max=self.sink_tokens + self.window - 1)
                q_sinks = _rotate(q, near * self.frequencies - used)
                out = swa.merge([(out, lse), self._attend_sinks(q_sinks, k, v, options)])[0]
        self.cumulative_length += rows
        return out

    def _attend_sinks(
        self, q: Tensor, k: Tensor, v: Tensor, options: dict[str, Any]
    ) -> tuple[Tensor, Tensor]:
        start = min(self.cumulative_length, self.sink_tokens)
        keys, values = self.keys[:, : self.sink_tokens], self.values[:, : self.sink_tokens]
        if count := min(self.sink_tokens - start, k.shape[1]):
            keys[:, start : start + count] = k[:, :count]
            values[:, start : start + count] = v[:, :count]
        options = options | {"sink_logits": None}
        return swa.attention(q, keys, values, q_start=start, return_lse=True, **options)

    def _attend_window(
        self, q: Tensor, k: Tensor, v: Tensor, sinks: int, window: int, options: dict[str, Any]
    ) -> tuple[Tensor, Tensor]:
        """Attends to the keys after the first `sinks`, and stores those in the ring."""
        ring = self.keys[:, self.sink_tokens :], self.values[:, self.sink_tokens :]
        (batch, rows), start = q.shape[:2], self.cumulative_length - sinks
        # Dropping whole laps keeps positions small, and each key in its slot.
        start -= max(start // self.window - 1, 0) * self.window
        positions = torch.arange(start, start + rows, device=q.device).expand(batch, -1)
        options = options | {"window": window}
        if rows == 1 and start >= 0:
            positions = positions.contiguous()
            swa.append(*ring, k, v, positions, ring=True)
            return swa.decode(q, *ring, positions, ring=True, return_lse=True, **options)

        # More rows would overwrite keys that the first of them sees, so the ring is read first.
        slots = torch.arange(max(start - window + 1, 0), max(start, 0), device=q.device)
        keys, values = (
            torch.cat([old[:, slots % self.window], new[:, max(-start, 0) :]], 1)
            for old, new in zip(ring, (k, v), strict=True)
        )
        last = slice(-self.window, None)
        swa.append(*ring, k[:, last], v[:, last], positions[:, last].contiguous(), ring=True)
        return swa.attention(q, keys, values, return_lse=True, **options)


class StreamingCache(Cache):
    """Generation without end in constant memory, for a model with `attn_implementation="swa"`.

    Each token sees the first `sink_tokens` tokens and the last `window`, its own included. In
    rotary positions the sinks sit directly before the window, however far the text has gone.
    """

    def __init__(self, window: int, sink_tokens: int = 4) -> None:
        for name, value, least in (("window", window, 1), ("sink_tokens", sink_tokens, 0)):
            if not is_integer(value):
                raise wrong_type(name, value, "an int")
            if value < least:
                raise ValueError(f"'{name}' is {value}; expected at least {least}")
        super().__init__(layers=[])
        self.window, self.sink_tokens = window, sink_tokens

    def update(
        self, key_states: Tensor, value_states: Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        while len(self.layers) <= layer_idx:
            self.layers.append(_StreamingLayer(self.window, self.sink_tokens))
        return super().update(key_states, value_states, layer_idx, *args, **kwargs)
