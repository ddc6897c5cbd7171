"""PyTorch tensors, and the operators under `torch.ops.swa`.

Importing this module registers the operators. `swa.attention` does that when it first meets a
tensor, and so does `import swa` after `import torch`.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch._C import (
    _are_functorch_transforms_active,
    _is_any_autocast_enabled,
    _is_torch_function_mode_enabled,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad
from torch.compiler import is_compiling
from torch.nn import Parameter

from swa import _gradients
from swa._backend import POSITIONS, SCALES, Backend, Operands, Results
from swa._native import ATTENTION, BACKWARD, HOST, ROLES, Entry, pack_layout
from swa._options import Options, is_integer
from swa._transforms import make_transformable

_WRITTEN = ("out", "k_cache", "v_cache")
_AUTOCAST = ("q", "k", "v", "k_anchor", "v_anchor")
_AUTOCAST_FROM = (torch.float16, torch.bfloat16, torch.float32)


#: What must see a call.
_NOTHING, _AUTOGRAD, _DISPATCHER = range(3)


def _is_traced() -> bool:
    return bool(
        is_compiling()
        or _is_torch_function_mode_enabled()
        or _len_torch_dispatch_stack()
        or _are_functorch_transforms_active()
        or _is_tracing()
        or forward_ad._current_level >= 0
    )


def _find_watcher(operands: Operands) -> int:
    """Tracers, modes and subclasses need the dispatcher, which costs more than all the rest."""
    # A meta tensor among real ones is an error, which the direct path reports.
    if _is_traced() or (
        operands["k"].is_meta and all(getattr(x, "is_meta", True) for x in operands.values())
    ):
        return _DISPATCHER
    watcher = _NOTHING
    for value in operands.values():
        kind = type(value)
        if kind is Tensor or kind is Parameter:
            if value.requires_grad and torch.is_grad_enabled():
                watcher = _AUTOGRAD
        elif kind is not int and kind is not float:
            return _DISPATCHER
    return watcher


def _autocast(operands: Operands) -> None:
    device_type = "cuda" if operands["q"].is_cuda else "cpu"
    if torch.is_autocast_enabled(device_type):
        for name in _AUTOCAST:
            if name in operands and operands[name].dtype in _AUTOCAST_FROM:
                operands[name] = operands[name].to(torch.get_autocast_dtype(device_type))


def _note_writes(operands: Operands) -> None:
    for name in _WRITTEN:
        if name in operands:
            torch.autograd.graph.increment_version(operands[name])


def _deliver(operands: Operands, result: Tensor, lse: Tensor) -> None:
    """Adds the results of an operator, in `out` if the caller gave one."""
    out = operands.get("out")
    if out is not None:
        if (out.shape, out.dtype, out.device) != (result.shape, result.dtype, result.device):
            raise ValueError(f"'out' is {_summarize(out)}; expected {_summarize(result)}")
        result = out.copy_(result)
    operands["out"], operands["lse"] = result, lse


def _refuse_tangents(operands: Operands) -> None:
    """The dispatcher would drop them without a word, and so give derivatives of zero."""
    if forward_ad._current_level < 0:
        return
    for name, x in operands.items():
        if isinstance(x, Tensor) and forward_ad.unpack_dual(x).tangent is not None:
            raise NotImplementedError(f"'{name}' has a tangent; swa has no forward-mode gradients")


def _refuse_gradients(function: str, operands: Operands) -> None:
    if not torch.is_grad_enabled():
        return
    for name, x in operands.items():
        if isinstance(x, Tensor) and x.requires_grad:
            raise ValueError(
                f"'{name}' requires a gradient, and swa.{function} has no gradients; "
                "expected a detached tensor or torch.no_grad()"
            )


class _PyTorch(Backend):
    library = torch
    array_type = Tensor
    get_address = staticmethod(Tensor.data_ptr)
    get_strides = staticmethod(Tensor.stride)

    def describe(
        self, operands: Operands, traits: list[object], is_prepared: bool
    ) -> list[int] | None:
        if not is_prepared and (_is_traced() or _is_any_autocast_enabled()):
            return None
        addresses = []
        try:
            for name, x in operands.items():
                kind = type(x)
                if kind is int or kind is float:
                    traits += name, kind, x
                    addresses.append(0)
                elif is_prepared or (
                    (kind is Tensor or kind is Parameter)
                    and not (x.requires_grad and torch.is_grad_enabled())
                ):
                    traits += name, x.dtype, x.device, x.shape, x.stride()
                    addresses.append(x.data_ptr())
                else:
                    return None
        except RuntimeError as error:
            raise TypeError(
                f"'{name}' is batched, sparse or nested; expected a dense tensor"
            ) from error
        # Most calls have only `q`, `k` and `v`.
        if not is_prepared and len(addresses) > 3:
            _note_writes(operands)
        return addresses

    def pack(self, name: str, like: Any, shape: Sequence[int], strides: Any, dtype: Any) -> bytes:
        device = like.device
        # ROCm builds call their devices "cuda" too.
        kind = "ROCm" if device.type == "cuda" and torch.version.hip else device.type
        if kind not in ("cpu", "cuda"):
            raise ValueError(f"'{name}' is on a {kind} device; expected the CPU or a CUDA device")
        ordinal = HOST if kind == "cpu" else device.index
        return pack_layout(name, str(dtype).removeprefix("torch."), ordinal, shape, strides)

    def empty(self, like: Tensor, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        return like.new_empty(shape, dtype=dtype)

    def get_allocator(self, like: Any, shape: Sequence[int], dtype: Any) -> Callable[[Any], Any]:
        # The usual case, in half the time.
        if (like.shape, like.dtype) == (shape, dtype) and like.is_contiguous():
            return torch.empty_like
        return super().get_allocator(like, shape, dtype)

    def convert(self, like: Tensor, values: Any, dtype: torch.dtype) -> Tensor:
        if isinstance(values, Tensor):
            return values.to(dtype)
        if like.is_cuda and not is_compiling() and torch.cuda.is_current_stream_capturing():
            raise ValueError(
                f"{values} is a list, which a CUDA graph cannot keep; expected a tensor"
            )
        # From pageable memory, the copy has read its source when it returns.
        return torch.tensor(values, dtype=dtype).to(like.device, non_blocking=True)

    def bind_stream(self, array: Tensor) -> Callable[[], int]:
        if not array.is_cuda:
            return super().bind_stream(array)
        return functools.partial(torch._C._cuda_getCurrentRawStream, array.get_device())

    def list_added(
        self, entry: Entry, options: Options, operands: Operands, return_lse: bool
    ) -> Results:
        if entry != BACKWARD:
            return super().list_added(entry, options, operands, return_lse)
        scratch = _gradients.list_scratch(self, options, operands)
        return _gradients.list_gradients(operands) | scratch

    def is_integer(self, value: object) -> bool:
        return is_integer(value) or isinstance(value, torch.SymInt)

    def attention(self, options: Options, operands: Operands, return_lse: bool) -> None:
        if _is_any_autocast_enabled():
            _autocast(operands)

        watcher = _find_watcher(operands)
        if watcher == _NOTHING:
            _note_writes(operands)
            super().attention(options, operands, return_lse)
            return
        if watcher == _AUTOGRAD:
            inputs = {name: x for name, x in operands.items() if name != "out"}
            results = _EagerAttention.apply(options, inputs, *inputs.values())  # type: ignore[no-untyped-call]
        else:
            # The backward pass reads `lse`.
            return_lse = return_lse or (
                torch.is_grad_enabled()
                and any(x.requires_grad for x in operands.values() if isinstance(x, Tensor))
            )
            results = _attend(*_flatten(options, operands, return_lse))
        _deliver(operands, *results)

    def decode(self, options: Options, operands: Operands, return_lse: bool, ring: bool) -> None:
        if _find_watcher(operands) == _NOTHING:
            _note_writes(operands)
            super().decode(options, operands, return_lse, ring)
            return
        _refuse_gradients("decode", operands)
        tables = [operands.get(name) for name in _DECODE_TABLES]
        arguments = _flatten(options, operands, return_lse)
        _deliver(operands, *torch.ops.swa.decode(*tables, ring, *arguments))

    def append(self, options: Options, operands: Operands, ring: bool) -> None:
        if _find_watcher(operands) == _NOTHING:
            _note_writes(operands)
            super().append(options, operands, ring)
            return
        _refuse_gradients("append", operands)
        arrays = [operands[name] for name in _APPEND_ARRAYS]
        torch.ops.swa.append(*arrays, ring, *_flatten(options, operands, False)[1:])


BACKEND = _PyTorch()


def _summarize(tensor: Tensor) -> str:
    return f"{list(tensor.shape)} of {tensor.dtype} on {tensor.device}"


# The operator. An operand that may be a tensor or a number has an argument for each. Without
# `return_lse`, the second result is empty.

_TENSORS = (*tuple(ROLES)[: ROLES["out"]], "page_table")
_SCALARS = POSITIONS + SCALES

_DECODE_TABLES = ("positions", "committed", "ancestors")
_APPEND_ARRAYS = ("k_cache", "v_cache", "positions")
# All arguments after `q`.
_ARGUMENTS = "{}, {}, {}, {}, bool return_lse".format(
    ", ".join(f"Tensor{'' if name in ('k', 'v') else '?'} {name}" for name in _TENSORS[1:]),
    ", ".join(f"SymInt? {name}_value" for name in POSITIONS),
    ", ".join(f"float? {name}_value" for name in SCALES),
    "bool causal, int[] window, int[] lookahead, int? chunk, int[] sink_tokens, "
    "float? softcap, float? scale, str layout",
)
_TAGS = (torch.Tag.pt2_compliant_tag, torch.Tag.flexible_layout)

torch.library.define("swa::attention", f"(Tensor q, {_ARGUMENTS}) -> (Tensor, Tensor)", tags=_TAGS)
torch.library.define(
    "swa::decode",
    "(Tensor positions, Tensor? committed, Tensor? ancestors, bool ring, Tensor q, "
    f"{_ARGUMENTS}) -> (Tensor, Tensor)",
    tags=_TAGS,
)
torch.library.define(
    "swa::append",
    f"(Tensor(a!) k_cache, Tensor(b!) v_cache, Tensor positions, bool ring, {_ARGUMENTS}) -> ()",
    tags=_TAGS,
)


def _flatten(options: Options, operands: Operands, return_lse: bool) -> list[Any]:
    _refuse_tangents(operands)
    tensors = {name: x for name, x in operands.items() if isinstance(x, Tensor)}
    return [
        *[tensors.get(name) for name in _TENSORS],
        *[None if name in tensors else operands.get(name) for name in _SCALARS],
        *options,
        return_lse,
    ]


def _unflatten(arguments: Sequence[Any]) -> tuple[Options, Operands, bool]:
    names = _TENSORS + _SCALARS
    *options, return_lse = (tuple(x) if isinstance(x, list) else x for x in arguments[len(names) :])
    operands = {name: x for name, x in zip(names, arguments, strict=False) if x is not None}
    return Options._make(options), operands, bool(return_lse)


def _results(operands: Operands) -> tuple[Tensor, Tensor]:
    out = operands["out"]
    return out, operands["lse"] if "lse" in operands else out.new_empty(0, dtype=torch.float32)


def _run(*arguments: Any) -> tuple[Tensor, Tensor]:
    options, operands, return_lse = _unflatten(arguments)
    BACKEND.run(ATTENTION, options, operands, return_lse)
    return _results(operands)


def _infer(*arguments: Any) -> tuple[Tensor, Tensor]:
    options, operands, return_lse = _unflatten(arguments)
    for name, (shape, dtype) in BACKEND.list_results(options, operands, return_lse).items():
        operands[name] = BACKEND.empty(operands["q"], shape, dtype)
    return _results(operands)


def _decode(*arguments: Any) -> tuple[Tensor, Tensor]:
    options, operands, return_lse = _unflatten(arguments[4:])
    operands |= {n: x for n, x in zip(_DECODE_TABLES, arguments, strict=False) if x is not None}
    Backend.decode(BACKEND, options, operands, return_lse, ring=arguments[3])
    return _results(operands)


def _append(*arguments: Any) -> None:
    options, operands, _ = _unflatten((None, *arguments[4:]))
    operands.update(zip(_APPEND_ARRAYS, arguments, strict=False))
    Backend.append(BACKEND, options, operands, ring=arguments[3])


torch.library.impl("swa::attention", "default", _run)
torch.library.register_fake("swa::attention", _infer)
torch.library.impl("swa::decode", "default", _decode)
torch.library.register_fake("swa::decode", lambda *arguments: _infer(*arguments[4:]))
torch.library.impl("swa::append", "default", _append)
torch.library.register_fake("swa::append", lambda *arguments: None)


# The backward operator returns the gradients of the inputs that are present, in their order.

torch.library.define(
    "swa::attention_backward",
    f"(Tensor out, Tensor lse, Tensor d_out, Tensor? d_lse, Tensor q, {_ARGUMENTS}) -> Tensor[]",
    tags=_TAGS,
)


_FORWARD = ("out", "lse", "d_out", "d_lse")


def _compute_gradients(options: Options, operands: Operands) -> list[Tensor]:
    rows = {name: operands[name].contiguous() for name in ("lse", "d_lse") if name in operands}
    return _gradients.compute(BACKEND, options, operands | rows)


def _run_backward(*arguments: Any) -> list[Tensor]:
    options, operands, _ = _unflatten(arguments[4:])
    operands |= {n: x for n, x in zip(_FORWARD, arguments, strict=False) if x is not None}
    return _compute_gradients(options, operands)


def _infer_backward(*arguments: Any) -> list[Tensor]:
    operands = _unflatten(arguments[4:])[1]
    return [BACKEND.empty(operands["q"], *x) for x in _gradients.list_gradients(operands).values()]


def _save(ctx: Any, options: Options, operands: Operands) -> None:
    """`operands` are those of the forward pass, with its results."""
    tensors = {name: x for name, x in operands.items() if isinstance(x, Tensor)}
    ctx.save_for_backward(*tensors.values())
    ctx.options, ctx.names = options, list(tensors)
    ctx.numbers = {name: x for name, x in operands.items() if name not in tensors}
    ctx.set_materialize_grads(False)


def _differentiate(
    ctx: Any, inputs: Sequence[str | None], d_out: Tensor | None, d_lse: Tensor | None
) -> tuple[Tensor | None, ...]:
    """The gradients of the arguments that `inputs` name."""
    for name, is_wanted in zip(inputs, ctx.needs_input_grad, strict=True):
        if is_wanted and name not in _gradients.NAMES:
            raise ValueError(f"'{name}' requires a gradient; expected a constant")
    options, operands = ctx.options, dict(zip(ctx.names, ctx.saved_tensors, strict=True))
    operands |= ctx.numbers
    operands["d_out"] = torch.zeros_like(operands["out"]) if d_out is None else d_out
    if "lse" not in operands:
        with torch.no_grad():
            operands["lse"] = torch.ops.swa.attention(*_flatten(options, operands, True))[1]
    elif d_lse is not None:
        operands["d_lse"] = d_lse

    if _find_watcher(operands) == _NOTHING:
        found = _compute_gradients(options, operands)
    else:
        forward = [operands.get(name) for name in _FORWARD]
        found = _find_gradients(*forward, *_flatten(options, operands, True))
    gradients = dict(zip([n for n in _gradients.NAMES if n in operands], found, strict=True))
    return tuple([gradients.get(name or "") for name in inputs])


def _save_operator(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    options, operands, has_lse = _unflatten(inputs)
    _save(ctx, options, operands | dict(zip(_FORWARD[: 1 + has_lse], output, strict=False)))


def _differentiate_operator(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
    settings = [None] * (len(ctx.needs_input_grad) - len(_TENSORS))
    return _differentiate(ctx, [*_TENSORS, *settings], *gradients)


class _EagerAttention(torch.autograd.Function):
    """Stands for the operator where only autograd watches. That finds no tensor in a dict, so the
    operands come a second time."""

    @staticmethod
    def forward(ctx: Any, options: Options, operands: Operands, *_: Any) -> tuple[Tensor, Tensor]:
        ctx.inputs = [None, None, *operands]
        BACKEND.run(ATTENTION, options, operands, True)
        _save(ctx, options, operands)
        return _results(operands)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        return _differentiate(ctx, ctx.inputs, *gradients)


def _refuse_second_order(*arguments: Any) -> NoReturn:
    raise NotImplementedError("swa.attention has no gradients of its gradients")


_attend = make_transformable(torch.ops.swa.attention, _save_operator, _differentiate_operator)
_find_gradients = make_transformable(
    torch.ops.swa.attention_backward, lambda *_, **__: None, _refuse_second_order
)

torch.library.impl("swa::attention_backward", "default", _run_backward)
torch.library.register_fake("swa::attention_backward", _infer_backward)
torch.library.register_autograd(
    "swa::attention", _differentiate_operator, setup_context=_save_operator
)
torch.library.register_autograd("swa::attention_backward", _refuse_second_order)
