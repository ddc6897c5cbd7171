"""Two or four processes run all their cases in one test, over gloo on loopback."""

import datetime
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from reference import make_qkv
from torch.distributed.device_mesh import init_device_mesh

import swa
import swa.distributed

SINKS = {"window": 8, "sink_tokens": 3}
BOTH_WAYS = SINKS | {"causal": False, "lookahead": 5}
# The lengths of the shards, the mask, and how many positions each rank should receive.
CASES = {
    2: [
        ([20, 20], SINKS, [0, 10]),
        ([200, 200], SINKS, [0, 10]),
        ([25, 9], BOTH_WAYS, [5, 10]),
        ([9, 12], {}, [0, 9]),
    ],
    4: [
        ([20, 20, 20, 20], SINKS, [0, 10, 10, 10]),
        ([2, 5, 3, 30], SINKS, [0, 2, 7, 10]),
        ([3, 20, 0, 4], SINKS, [0, 3, 0, 10]),
        ([1, 20, 2, 9], BOTH_WAYS, [5, 6, 15, 10]),
        ([1, 9, 9, 9], BOTH_WAYS | {"lookahead": 0}, [2, 1, 10, 10]),
    ],
}


def check_case(lengths, options, received, /, **arguments):
    torch.manual_seed(0)
    rank, total = dist.get_rank(), sum(lengths)
    whole = make_qkv(dtype=torch.float32, q_len=total, kv_len=total, dim=16, v_dim=8)
    logits, d_out = torch.randn(4, requires_grad=True), torch.randn(2, total, 4, 8)
    out = swa.attention(*[x.requires_grad_() for x in whole], sink_logits=logits, **options)
    *gradients, d_logits = torch.autograd.grad(out, [*whole, logits], d_out)

    def shard(x):
        return x.detach().split(lengths, 1)[rank]

    local = [shard(x).requires_grad_() for x in whole]
    with mock.patch.object(dist, "batch_isend_irecv", wraps=dist.batch_isend_irecv) as spy:

        def count_bytes():
            operations = [op for call in spy.call_args_list for op in call.args[0]]
            spy.reset_mock()
            return [
                sum(op.tensor.nbytes for op in operations if op.op is kind)
                for kind in (dist.isend, dist.irecv)
            ]

        found = swa.distributed.attention(*local, sink_logits=logits, **options, **arguments)
        forward = count_bytes()
        found.backward(shard(d_out))
        backward = count_bytes()

    dist.all_reduce(logits.grad)
    torch.testing.assert_close(
        [found, *(x.grad for x in local), logits.grad],
        [shard(out), *map(shard, gradients), d_logits],
        rtol=1e-4,
        atol=1e-5,
    )
    position_bytes = whole[1][:, 0].nbytes + whole[2][:, 0].nbytes
    assert forward[1] == received[rank] * position_bytes
    assert backward == forward[::-1]
    sent = torch.tensor(forward[0])
    dist.all_reduce(sent)
    assert sent == sum(received) * position_bytes


def check_layout_and_constant_keys():
    torch.manual_seed(0)
    whole = make_qkv(dtype=torch.float32, q_len=40, kv_len=40, dim=16, v_dim=8)
    out = swa.attention(whole[0].requires_grad_(), *whole[1:], **SINKS)
    out.sum().backward()
    q, k, v, out, dq = (
        x.detach().chunk(dist.get_world_size(), 1)[dist.get_rank()].transpose(1, 2)
        for x in (*whole, out, whole[0].grad)
    )
    found = swa.distributed.attention(q.requires_grad_(), k, v, layout="bhsd", **SINKS)
    found.sum().backward()
    torch.testing.assert_close([found, q.grad], [out, dq])


def check_refusals():
    q, k, v = make_qkv(dtype=torch.float32, q_len=4, kv_len=4, dim=16, v_dim=8)
    for arguments, error, message in [
        ({"window": 8 + dist.get_rank()}, ValueError, r"'window' is \[8, 9\] on the ranks"),
        ({"window": 0}, ValueError, "window"),
        ({"window": [8, 8]}, TypeError, "'window' is of type list"),
        ({"lengths": [5, 5]}, ValueError, r"'lengths' is \[5, 5\]; expected 2 lengths, with 4"),
        ({"group": init_device_mesh("cpu", (1, 2))}, ValueError, "'group' has 2 dimensions"),
    ]:
        with pytest.raises(error, match=message):
            swa.distributed.attention(q, k, v, **arguments)
    with pytest.raises(ValueError, match=r"lengths \[3, 4, 4\]"):
        swa.distributed.attention(q[:, :3], k, v)


def run_rank(rank, ranks, store):
    torch.set_num_threads(1)
    swa.set_num_threads(1)
    limit = datetime.timedelta(minutes=5)
    dist.init_process_group("gloo", store.as_uri(), limit, ranks, rank)
    for case in CASES[ranks]:
        check_case(*case)
    first = CASES[ranks][0]
    check_case(*first, group=init_device_mesh("cpu", (ranks,)), lengths=first[0])
    if ranks == 2:
        check_layout_and_constant_keys()
        check_refusals()
    dist.destroy_process_group()


@pytest.mark.parametrize("ranks", CASES)
def test_shards_match_one_process(ranks, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(run_rank, (ranks, tmp_path / "store"), ranks)
