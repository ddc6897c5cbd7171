"""Caches in each addressing, filled without the help of swa."""

import torch


def _blank(like, pages, slots):
    """Whatever is not stored is NaN."""
    return torch.full((pages, slots, *like.shape[2:]), torch.nan).to(like.device, like.dtype)


def bits(x):
    return x.view(torch.uint8) if x.dtype.itemsize == 1 else x


def dense(k, v, spare=0):
    """`(k_cache, v_cache, options)` for the logical keys `k` and `v`."""
    caches = [_blank(x, len(x), x.shape[1] + spare) for x in (k, v)]
    for cache, x in zip(caches, (k, v), strict=True):
        cache[:, : x.shape[1]] = x
    return *caches, {}


def paged(k, v, size, index_type=torch.int32):
    batch, keys = k.shape[:2]
    pages = -(-keys // size)
    table = torch.randperm(batch * pages + 2)[: batch * pages].view(batch, pages).to(k.device)
    at = torch.arange(keys, device=k.device)
    caches = [_blank(x, batch * pages + 2, size) for x in (k, v)]
    for cache, x in zip(caches, (k, v), strict=True):
        bits(cache)[table[:, at // size], at % size] = bits(x)
    return *caches, {"page_table": table.to(index_type)}


def ring(k, v, slots, sink_tokens, ends):
    """Sequence `b` has appended its keys up to `ends[b]`."""
    caches = [_blank(x, len(x), slots) for x in (k, v)]
    for cache, x in zip(caches, (k, v), strict=True):
        for b, end in enumerate(ends):
            at = torch.arange(max(sink_tokens, end - slots + sink_tokens), max(end, sink_tokens))
            bits(cache)[b, :sink_tokens] = bits(x)[b, :sink_tokens]
            bits(cache)[b, sink_tokens + (at - sink_tokens) % (slots - sink_tokens)] = bits(x)[
                b, at
            ]
    return *caches, {"ring": True}


def tree(parents, committed, device):
    """`(positions, tree, paths)` for nodes stored in order after each sequence's committed keys."""
    paths = []
    for node, parent in enumerate(parents):
        paths.append([*(paths[parent] if parent >= 0 else []), node])
    depth = max(map(len, paths))
    positions = [[n + len(path) - 1 for path in paths] for n in committed]
    ancestors = [[[n + i for i in p] + [-1] * (depth - len(p)) for p in paths] for n in committed]
    lengths = [[n] * len(paths) for n in committed]
    positions, lengths, ancestors = (
        torch.tensor(x, device=device) for x in (positions, lengths, ancestors)
    )
    return positions, (lengths, ancestors), paths
