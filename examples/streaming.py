"""StreamingLLM attention: each query sees the last 1024 keys and the first 4."""

import numpy as np

import swa

random = np.random.default_rng(0)
q = random.standard_normal((1, 2500, 8, 128)).astype(np.float16)  # [batch, length, heads, dim]
k, v = random.standard_normal((2, 1, 2500, 2, 128)).astype(np.float16)

out = swa.attention(q, k, v, window=1024, sink_tokens=4)

# The last query of the first head, the long way.
seen = np.r_[:4, 2500 - 1024 : 2500]
weights = np.exp(k[0, seen, 0].astype(float) @ q[0, -1, 0] / np.sqrt(128))
expected = weights @ v[0, seen, 0] / weights.sum()
np.testing.assert_allclose(out[0, -1, 0], expected, atol=5e-4)
print(swa.explain(q, k, v, window=1024, sink_tokens=4))
