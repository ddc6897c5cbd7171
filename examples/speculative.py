"""Speculative decoding over a paged cache: append a tree, decode it, keep the accepted path."""

import numpy as np

import swa

random = np.random.default_rng(0)


def project(rows: int) -> tuple[np.ndarray, ...]:
    """Stands for a model: the query, key and value of each row."""
    return tuple(random.standard_normal((1, rows, n, 64)).astype(np.float16) for n in (8, 2, 2))


k_cache, v_cache = np.full((2, 32, 16, 2, 64), np.nan, np.float16)  # [pages, 16, heads, dim]
page_table = random.permutation(32)[None]
mask = {"window": 128, "sink_tokens": 4}

prompt = 300
_, k, v = project(prompt)
swa.append(k_cache, v_cache, k, v, np.arange(prompt)[None], page_table=page_table)

# Five drafted tokens, each with its path from the root. They are stored after the prompt in any
# order, and a token's position is given by its depth.
paths = [[0], [0, 1], [0, 2], [0, 1, 3], [0, 2, 4]]
q, k, v = project(len(paths))
swa.append(k_cache, v_cache, k, v, prompt + np.arange(len(paths))[None], page_table=page_table)
positions = prompt + np.array([[len(path) - 1 for path in paths]])
ancestors = prompt + np.array([[path + [0] * (3 - len(path)) for path in paths]])
tree = np.full_like(positions, prompt), ancestors
drafted = swa.decode(q, k_cache, v_cache, positions, page_table=page_table, tree=tree, **mask)

# Say that the model accepts the last path. Its keys move to their own positions.
kept = paths[-1]
swa.append(k_cache, v_cache, k[:, kept], v[:, kept], positions[:, kept], page_table=page_table)

# Plain decoding, one token at a time, would have given the very same bits.
for row in kept:
    step = swa.decode(
        q[:, [row]], k_cache, v_cache, positions[:, [row]], page_table=page_table, **mask
    )
    np.testing.assert_array_equal(step[0, 0], drafted[0, row], strict=True)
assert np.isfinite(drafted).all()
print(f"kept {len(kept)} of {len(paths)} drafted tokens")
