"""Decoding is right under each addressing and option, and a row's bits are its own."""

import os
import random
from pathlib import Path
from unittest import mock

import caches
import pytest
import torch
from reference import assert_right

import swa
from swa.pytorch import BACKEND

#: Each is swept in one go, but for those named wide, which are cut into segments.
MASKS = {
    "window": {"window": 70, "sink_tokens": 3},
    "chunk": {"chunk": 48, "softcap": 5.0, "sink_logits": [0.5, -torch.inf, 3, 1]},
    "wide": {"sink_logits": [0.5, -torch.inf, 3, 1]},
    "wide window": {"window": 1290, "sink_tokens": 5},
    "wide per head": {"window": [9, None], "sink_tokens": [2, 0], "scale": -0.2},
}


def make(device, batch, rows, keys, *, heads=(4, 2), dim=64, v_dim=None, dtype=torch.float16):
    shapes = (rows, heads[0], dim), (keys, heads[1], dim), (keys, heads[1], v_dim or dim)
    return [torch.randn(batch, *shape).to(device, dtype) for shape in shapes]


def decode(q, cache, positions, **options):
    k_cache, v_cache, addressing = cache
    positions = torch.as_tensor(positions, device=q.device)
    return swa.decode(q, k_cache, v_cache, positions, return_lse=True, **addressing, **options)


def assert_same_bits(left, right):
    for x, y in zip(left, right, strict=True):
        assert torch.equal(x.contiguous().view(torch.uint8), y.contiguous().view(torch.uint8))


def decode_both_ways(*arguments, **options):
    """Also as a large batch would be: without scratch, by points that merge their own segments."""
    results = decode(*arguments, **options)
    with (
        mock.patch.object(BACKEND, "_plans", {}),
        mock.patch("swa._native.count_segments", return_value=0),
    ):
        merged = decode(*arguments, **options)
    assert_same_bits(*([x.nan_to_num(7) for x in way] for way in (results, merged)))
    return results


def pick(results, sequence, row):
    out, lse = results
    return out[sequence, row][None, None], lse[sequence, :, row][None, :, None]


def check_row(results, q, k, v, sequence, row, keys, **options):
    """The row is right, and has the bits that it has alone over a dense cache of its `keys`."""
    options = dict(options)
    if "anchors" in options:
        options["anchors"] = [x[sequence, None] for x in options["anchors"]]
    if "kv_first" in options:
        keys = keys[options.pop("kv_first")[sequence] :]
    query = q[sequence, row][None, None]
    own = [caches.bits(x)[sequence, list(keys)][None].view(x.dtype) for x in (k, v)]
    out, lse = pick(results, sequence, row)
    assert_right(out, query, *own, lse, **options)
    assert_same_bits((out, lse), decode(query, (*own, {}), [[len(keys) - 1]], **options))


def check_rows(results, q, k, v, positions, **options):
    for sequence, row_positions in enumerate(positions):
        for row, position in enumerate(row_positions):
            if position >= 0:
                check_row(results, q, k, v, sequence, row, range(position + 1), **options)


@pytest.mark.parametrize("options", MASKS.values(), ids=MASKS)
def test_rows_anywhere(any_device, options):
    q, k, v = make(any_device, 2, 3, 1900)
    positions = [[1897, 1898, 1899], [1, 1800, 300]]
    results = decode_both_ways(q, caches.dense(k, v), positions, **options)
    check_rows(results, q, k, v, positions, **options)


def test_a_large_batch_has_the_bits_of_its_sequences(any_device):
    q, k, v = make(any_device, 28, 1, 900, dim=32)
    positions = [[index**3 % 900] for index in range(28)]
    results = decode(q, (k, v, {}), positions, window=700)
    for sequence in 0, 9, 26:
        check_row(results, q, k, v, sequence, 0, range(positions[sequence][0] + 1), window=700)


@pytest.mark.parametrize("mask", [{}, {"window": 4400}, {"window": 4400, "sink_tokens": 600}])
def test_blocks_merge_runs_of_segments_without_changing_a_bit(any_device, mask):
    q, k, v = make(any_device, 30, 3, 7000, heads=(12, 2), dim=32)
    # The middle row may have more segments than the others tell of, or fewer, or others.
    positions = [[n**3 % 7000, n**5 % 7000, n**3 % 7000 - 1] for n in range(30)]
    positions[8:10] = [[6446, 6447, 6448]] * 2
    positions[7] = [-1] * 3
    options = mask | {"sink_logits": MASKS["wide"]["sink_logits"] * 3}
    results = decode_both_ways(q, (k, v, {}), positions, **options)
    for sequence, row in (8, 0), (8, 2), (19, 0), (19, 1), (29, 2):
        keys = range(positions[sequence][row] + 1)
        check_row(results, q, k, v, sequence, row, keys, **options)


def test_rows_far_apart_on_a_ring(any_device):
    q, k, v = make(any_device, 1, 2, 720)
    options = {"window": 700, "sink_tokens": 2}
    ring = k, v, {"ring": True}
    together = decode_both_ways(q, ring, [[10**8, 600]], **options)
    assert_same_bits(pick(together, 0, 0), decode(q[:, :1], ring, [[10**8]], **options))
    check_row(together, q, k, v, 0, 1, range(601), **options)


@pytest.mark.parametrize("mask", ["window", "wide window"])
def test_addressing_changes_no_bit(any_device, mask):
    options = MASKS[mask]
    q, k, v = make(any_device, 2, 2, 1700)
    positions, slots = [[1698, 1699], [39, 40]], options["window"] + options["sink_tokens"] + 1
    expected = decode(q, caches.dense(k, v), positions, **options)
    for cache in (
        caches.dense(k, v, spare=900),
        caches.paged(k, v, 16),
        caches.paged(k, v, 1, torch.int64),
        caches.paged(k, v, 23),
        caches.ring(k, v, slots, options["sink_tokens"], [1700, 41]),
    ):
        assert_same_bits(decode(q, cache, positions, **options), expected)

    k_cache, v_cache, table = caches.paged(k, v, 16)
    q, k_cache, v_cache = (x.transpose(1, 2).contiguous() for x in (q, k_cache, v_cache))
    out, lse = decode(q, (k_cache, v_cache, table), positions, layout="bhsd", **options)
    assert_same_bits((out.transpose(1, 2), lse), expected)


@pytest.mark.parametrize("mask", ["window", "wide"])
def test_tree_nodes_have_the_bits_of_their_chains(any_device, mask):
    parents, committed = [-1, 0, 0, 1, 2, 4, -1], [509, 3]
    q, k, v = make(any_device, 2, len(parents), 520)
    positions, tree, paths = caches.tree(parents, committed, any_device)
    # Another branch's NaN is not seen.
    v[0, committed[0] + 3] = k[1, committed[1] + 3] = torch.nan
    results = decode_both_ways(q, caches.paged(k, v, 16), positions, tree=tree, **MASKS[mask])
    for sequence, count in enumerate(committed):
        for row, path in enumerate(paths):
            if row != 3:
                keys = [*range(count), *(count + node for node in path)]
                check_row(results, q, k, v, sequence, row, keys, **MASKS[mask])


@pytest.mark.parametrize("mask", ["window", "wide window"])
def test_anchors_left_padding_and_padding_rows(any_device, mask):
    q, k, v = make(any_device, 2, 2, 1700)
    options = MASKS[mask] | {"anchors": make(any_device, 2, 1, 70)[1:], "kv_first": [7, 130]}
    k[0, :7] = v[1, :130] = torch.nan
    positions = [[1699, -1], [200, 201]]
    out, lse = decode_both_ways(q, caches.dense(k, v), positions, **options)
    check_rows((out, lse), q, k, v, positions, **options)
    assert not out[0, 1].any()
    assert lse[0, :, 1].isneginf().all()


def test_a_batch_of_short_long_and_absent_sequences(any_device):
    """More sequences than a warp has lanes, whose work is dealt out on the device."""
    q, k, v = make(any_device, 35, 1, 1100, heads=(2, 1), dim=32)
    positions = [[-1 if index % 4 == 1 else index**3 % 1100] for index in range(35)]
    results = decode(q, (k, v, {}), positions)
    for sequence in 0, 10, 32, 34:
        check_row(results, q, k, v, sequence, 0, range(positions[sequence][0] + 1))
    assert results[0].isfinite().all()
    assert not results[0][1::4].any()


def test_segments_are_weighed_exactly_under_huge_scores(any_device):
    q, k, v = make(any_device, 1, 1, 600, dtype=torch.bfloat16)
    q[:], k[:], v[:, :512] = 512, 256, 1
    out, _ = decode_both_ways(q, (k, v, {}), [[599]])
    mean = v.float().mean(1, keepdim=True).repeat_interleave(2, 2)
    torch.testing.assert_close(out.float(), mean, rtol=2**-8, atol=0)


def test_keys_between_the_windows_of_rows_may_be_nan(any_device):
    q, k, v = make(any_device, 1, 2, 300)
    k[:, 101:120] = v[:, 101:120] = v[:, 3:31] = torch.nan
    out, lse = decode(q, (k, v, {}), [[100, 189]], **MASKS["window"])
    check_rows((out, lse), q, k.nan_to_num(), v.nan_to_num(), [[100, 189]], **MASKS["window"])


@pytest.mark.parametrize("mask", ["chunk", "wide"])
@pytest.mark.parametrize("fault", ["position", "negative", "page", "ancestor"])
def test_a_fault_makes_only_its_row_nan(any_device, mask, fault):
    q, k, v = make(any_device, 1, 2, 96)
    positions, tree, _ = caches.tree([-1, 0], [79], any_device)
    cache = caches.paged(k, v, 16)
    expected = decode(q, cache, positions, tree=tree, **MASKS[mask])
    array, index, value = {
        "position": (positions, (0, 1), 2**40),
        "negative": (positions, (0, 1), -2),
        "page": (cache[2]["page_table"], (0, 5), len(cache[0])),
        "ancestor": (tree[1], (0, 1, 1), 96),
    }[fault]
    array[index] = value
    results = decode_both_ways(q, cache, positions, tree=tree, **MASKS[mask])
    assert_same_bits(pick(results, 0, 0), pick(expected, 0, 0))
    assert all(x.isnan().all() for x in pick(results, 0, 1))


@pytest.mark.parametrize("seed", range(int(os.environ.get("SWA_DRAWS", "6"))))
def test_drawn_calls(any_device, seed):
    draw = random.Random(seed)
    kv_heads, rows = draw.choice([1, 2]), draw.choice([1, 2, 5, 19])
    q, k, v = make(
        any_device,
        2,
        rows,
        keys := draw.choice([40, 700, 2100]),
        heads=(kv_heads * draw.choice([1, 3, 4, 8]), kv_heads),
        dim=(dim := draw.choice([16, 40, 64, 96, 128, 256, 320])),
        v_dim=draw.choice([dim, dim, 32, 192]),
        dtype=draw.choice([torch.float16, torch.bfloat16]),
    )
    options = {
        "window": draw.choice([None, 2, 100, 1500]),
        "chunk": draw.choice([None, None, 77, 1400]),
        "sink_tokens": draw.choice([0, 4, 300]),
        "softcap": draw.choice([None, 20.0]),
    }
    if stored := draw.choice([None, None, torch.float8_e4m3fn, torch.float8_e5m2]):
        k, v = k.to(stored), v.to(stored)
        options |= {"k_scale": 0.5, "v_scale": [2.0, 0.25][:kv_heads]}
    cache = draw.choice([caches.dense(k, v), caches.paged(k, v, draw.choice([1, 6, 16, 64]))])
    committed = [keys - rows, draw.randrange(keys - rows)]
    is_tree = draw.random() < 0.5
    parents = [draw.randrange(-1, node) if is_tree else node - 1 for node in range(rows)]
    positions, tree, paths = caches.tree(parents, committed, any_device)
    results = decode_both_ways(q, cache, positions, tree=tree if is_tree else None, **options)
    for sequence, count in enumerate(committed):
        for row in {0, rows - 1}:
            keys = [*range(count), *(count + node for node in paths[row])]
            check_row(results, q, k, v, sequence, row, keys, **options)


def test_graphs_replay_new_positions_on_two_streams(cuda):
    q, k, v = make(cuda, 2, 1, 3000)
    decode(q, (k, v, {}), [[0], [0]])
    graphs = []
    for _ in range(2):
        graph, positions = torch.cuda.CUDAGraph(), torch.zeros(2, 1, dtype=torch.int64, device=cuda)
        with torch.cuda.graph(graph):
            graphs.append((graph, positions, decode(q, (k, v, {}), positions), torch.cuda.Stream()))
    for _ in range(3):
        for _, positions, _, _ in graphs:
            positions.random_(3000)
        torch.cuda.synchronize()
        for graph, _, _, stream in graphs:
            with torch.cuda.stream(stream):
                graph.replay()
        torch.cuda.synchronize()
        for _, positions, results, _ in graphs:
            assert_same_bits(results, decode(q, (k, v, {}), positions))


def test_row_attention(any_device):
    q, k, v = make(any_device, 1, 3, 90)
    positions, tree, _ = caches.tree([-1, 0, 0], [60], any_device)
    expected, _ = decode(q, (k, v, {}), positions, tree=tree, scale=0.1)
    pos, cl, anc = (x[0].repeat(2, *[1] * (x.ndim - 2)) for x in (positions, *tree))
    k_cache, v_cache = (x[0].transpose(0, 1).contiguous() for x in (k, v))
    out = torch.empty_like(q[0])
    assert swa.compat.row_attention(q[0], k_cache, v_cache, pos, 0.1, out, 32, cl, anc) is out
    assert torch.equal(out, expected[0])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"ring": True}, ValueError, "expected a 'window' or a 'chunk'"),
        ({"ring": True, "window": 40}, ValueError, "'ring' has 40 slots; expected at least 41"),
        ({"ring": True, "window": 9, "sink_tokens": [1, 2]}, ValueError, "expected one number"),
        ({"ring": True, "window": 9, "sink_tokens": 1, "kv_first": 2}, ValueError, "'kv_first'"),
        ({"ring": "yes"}, TypeError, "'ring' is of type str"),
        ({"positions": None}, TypeError, "'positions' is None"),
        ({"positions": torch.zeros(2, 2)}, ValueError, "'positions' holds 'f32'"),
        ({"positions": torch.zeros(2, 3).int()}, ValueError, "'positions' has q_len 3; expected 2"),
        ({"page_table": torch.zeros(3, 1).int()}, ValueError, "'page_table' has batch 3"),
        ({"tree": torch.zeros(2, 2).int()}, TypeError, "'tree' is of type Tensor"),
        ({"k_cache": torch.zeros(2, 40, 2, 64)}, ValueError, "'k_cache' holds 'f32'"),
        ({"q": torch.zeros(2, 2, 4, 64).half().requires_grad_()}, ValueError, "no gradients"),
    ],
)
def test_bad_arguments(change, error, message):
    q, k, v = make("cpu", 2, 2, 40)
    arguments = {"q": q, "k_cache": k, "v_cache": v, "positions": torch.zeros(2, 2).int()}
    with pytest.raises(error, match=message):
        swa.decode(**arguments | change)


def test_a_compiled_step_is_one_graph(device):
    def step(q, k, v, k_cache, v_cache, positions):
        swa.append(k_cache, v_cache, k, v, positions, k_scale=2.0)
        return swa.decode(q, k_cache, v_cache, positions, k_scale=2.0)

    q, k, v = make(device, 2, 1, 50)
    positions = torch.tensor([[7], [49]], device=device)
    results = []
    for function in step, torch.compile(step, fullgraph=True, backend="aot_eager"):
        filled = k.clone(), v.clone()
        results.append([function(q, v[:, :1], k[:, :1], *filled, positions), *filled])
    assert_same_bits(*results)


def test_the_example_of_speculative_decoding(run_python):
    example = Path(__file__).parents[2] / "examples" / "speculative.py"
    assert run_python(example.read_text()) == "kept 3 of 5 drafted tokens"
