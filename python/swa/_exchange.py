"""Keys and values that travel between the shards of a sequence, and their gradients' way back.

A transfer is two steps of the autograd graph, which swap roles in the backward pass. So what is
computed between them overlaps the transfer in both directions.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.autograd.function import once_differentiable

Messages = Sequence[tuple[int, Tensor]]


def intersect(a: range, b: range) -> range:
    start = max(a.start, b.start)
    return range(start, max(start, min(a.stop, b.stop)))


def locate(part: range, whole: range) -> slice:
    """Where the positions of `part` are in an array that holds those of `whole`."""
    common = intersect(part, whole)
    return slice(common.start - whole.start, common.stop - whole.start)


class Exchange:
    """Gives each rank the positions `wanted(shard)`, which lie outside its shard.

    Messages are `[positions, batch, heads, dim + v_dim]`, so any run of positions is contiguous.
    """

    def __init__(
        self,
        group: dist.ProcessGroup | None,
        shards: Sequence[range],
        wanted: Callable[[range], Sequence[range]],
    ) -> None:
        own = shards[dist.get_rank(group)]
        self.group = group
        self.requests: list[dist.Work] = []
        self.returned: Messages = []
        self.sends = [
            (peer, locate(part, own))
            for peer, shard in enumerate(shards)
            for part in wanted(shard)
            if intersect(part, own)
        ]
        pieces = [
            (peer, len(intersect(part, shard)))
            for part in wanted(own)
            for peer, shard in enumerate(shards)
        ]
        self.sources = [peer for peer, size in pieces if size]
        self.sizes = [size for _, size in pieces if size]

    def start(self, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns `k` and `v`, to be used in their place, and the buffer for `finish`."""
        return _Start.apply(self, k, v)  # type: ignore[no-any-return, no-untyped-call]

    def finish(self, buffer: Tensor, work: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the filled buffer, and `work`, a result computed since `start`.

        Using that in its place makes a rank that received nothing take part in the backward pass.
        """
        return _Finish.apply(self, buffer, work)  # type: ignore[no-any-return, no-untyped-call]

    def split(self, buffer: Tensor) -> Messages:
        return list(zip(self.sources, buffer.split(self.sizes), strict=True))

    def post(self, outgoing: Messages, incoming: Messages) -> None:
        operations = [
            dist.P2POp(transfer, tensor, group=self.group, group_peer=peer)
            for transfer, messages in ((dist.irecv, incoming), (dist.isend, outgoing))
            for peer, tensor in messages
        ]
        self.requests = dist.batch_isend_irecv(operations) if operations else []

    def wait(self) -> None:
        while self.requests:
            self.requests.pop().wait()


class _Start(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, exchange: Exchange, k: Tensor, v: Tensor) -> tuple[Tensor, ...]:
        ctx.exchange = exchange
        batch, _, heads, dim = k.shape
        buffer = k.new_empty(sum(exchange.sizes), batch, heads, dim + v.shape[-1])
        outgoing = [
            (peer, torch.cat([k[:, rows], v[:, rows]], -1).transpose(0, 1).contiguous())
            for peer, rows in exchange.sends
        ]
        exchange.post(outgoing, exchange.split(buffer))
        return k, v, buffer

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dk: Tensor, dv: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        exchange = ctx.exchange
        exchange.wait()
        if exchange.sends:
            dk, dv = dk.clone(), dv.clone()
        for (_, rows), (_, message) in zip(exchange.sends, exchange.returned, strict=True):
            dk[:, rows] += message[..., : dk.shape[-1]].transpose(0, 1)
            dv[:, rows] += message[..., dk.shape[-1] :].transpose(0, 1)
        exchange.returned = []
        return None, dk, dv


class _Finish(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, exchange: Exchange, buffer: Tensor, work: Tensor) -> tuple[Tensor, ...]:
        ctx.exchange = exchange
        exchange.wait()
        if not ctx.needs_input_grad[1]:
            ctx.mark_non_differentiable(buffer)
        return buffer, work

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_buffer: Tensor, d_work: Tensor) -> tuple[Tensor | None, ...]:
        exchange = ctx.exchange
        if ctx.needs_input_grad[1]:
            exchange.returned = [
                (peer, d_buffer.new_empty(rows.stop - rows.start, *d_buffer.shape[1:]))
                for peer, rows in exchange.sends
            ]
            exchange.post(exchange.split(d_buffer.contiguous()), exchange.returned)
        return None, None, d_work
