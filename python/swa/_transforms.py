"""Operators under the transforms of `torch.func`."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active
from torch.compiler import is_compiling


def make_transformable(
    operator: Any, save: Callable[..., None], differentiate: Callable[..., Any]
) -> Callable[..., Any]:
    """What calls `operator`. The transforms refuse the gradients that `register_autograd` gives."""

    def map_by_loop(info: Any, dims: Sequence[Any], *arguments: Any) -> tuple[Any, Any]:
        each = [
            operator(
                *(
                    x.select(dim, index) if isinstance(dim, int) else x
                    for x, dim in zip(arguments, dims, strict=True)
                )
            )
            for index in range(info.batch_size)
        ]
        return type(each[0])(map(torch.stack, zip(*each, strict=True))), 0

    class Transformed(torch.autograd.Function):
        generate_vmap_rule = True
        setup_context, backward = staticmethod(save), staticmethod(differentiate)

        @staticmethod
        def forward(*arguments: Any) -> tuple[Tensor, ...]:
            return tuple(operator(*arguments))

    def call(*arguments: Any) -> Any:
        if not is_compiling() and _are_functorch_transforms_active():
            return Transformed.apply(*arguments)  # type: ignore[no-untyped-call]
        return operator(*arguments)

    torch.library.register_vmap(operator.default, map_by_loop)
    return call
