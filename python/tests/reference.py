"""Attention as the documentation defines it, with a dense mask."""

import torch


def make_qkv(
    device="cpu", dtype=torch.float16, *, batch=2, q_len=70, kv_len=90, dim=64, v_dim=None
):
    """Four query heads over two KV heads, in layout bshd."""
    shapes = (q_len, 4, dim), (kv_len, 2, dim), (kv_len, 2, v_dim or dim)
    return [torch.randn(batch, *shape).to(device, dtype) for shape in shapes]


def _entry(value, index, default):
    if isinstance(value, torch.Tensor):
        value = value.tolist()
    if isinstance(value, list):
        value = value[index % len(value)]
    return default if value is None else value


def _visible(options, sequence, head, q_len, stored):
    def get(name, index, default):
        return _entry(options.get(name), index, default)

    kv_len, first = get("kv_len", sequence, stored), get("kv_first", sequence, 0)
    p = get("q_start", sequence, kv_len - q_len) - first + torch.arange(q_len)[:, None]
    j = torch.arange(stored) - first
    window = get("window", head, 2**40)
    near = (j > p - window) & (j <= p + get("lookahead", head, window - 1))
    if chunk := options.get("chunk"):
        near &= j // chunk == p // chunk
    seen = (near | (j < get("sink_tokens", head, 0))) & (j >= 0) & (j < kv_len - first)
    return seen & (j <= p) if options.get("causal", True) else seen


def reference(q, k, v, dtype=torch.float64, **options):
    """`(out, lse)` in layout bshd, with both products in `dtype`."""
    batch, q_len, q_heads, dim = q.shape
    wide = torch.promote_types(dtype, torch.float32)
    out = torch.empty(batch, q_len, q_heads, v.shape[-1], dtype=torch.float64)
    lse = torch.empty(batch, q_heads, q_len, dtype=torch.float64)
    q, k, v = (x.cpu().double() for x in (q, k, v))
    logits = options.get("sink_logits")
    logits = torch.as_tensor([-torch.inf] * q_heads if logits is None else logits).cpu()
    for b in range(batch):
        for h in range(q_heads):
            g = h // (q_heads // k.shape[2])
            keys = k[b, :, g] * _entry(options.get("k_scale"), g, 1)
            values = v[b, :, g] * _entry(options.get("v_scale"), g, 1)
            seen = _visible(options, b, g, q_len, len(keys))
            if anchors := options.get("anchors"):
                keys, values = (
                    torch.cat([x, more[b, :, g].cpu()])
                    for x, more in zip((keys, values), anchors, strict=True)
                )
                seen = torch.nn.functional.pad(seen, (0, anchors[0].shape[1]), value=True)
            scaled = q[b, :, h] * options.get("scale", dim**-0.5)
            scores = (scaled.to(dtype) @ keys.to(dtype).T).to(wide)
            if cap := options.get("softcap"):
                scores = cap * torch.tanh(scores / cap)
            logit = logits[h].expand(q_len, 1).to(wide)
            scores = torch.cat([scores.masked_fill(~seen, -torch.inf), logit], 1)
            # Empty rows stay out of the arithmetic, where their gradients would be NaN.
            is_empty = scores.isneginf().all(1, keepdim=True)
            scores = scores.masked_fill(is_empty, 0)
            lse[b, h] = scores.logsumexp(1).masked_fill(is_empty[:, 0], -torch.inf)
            weights = scores.softmax(1).masked_fill(is_empty, 0)
            out[b, :, h] = weights[:, :-1].to(dtype) @ values.to(dtype)
    return out, lse


def assert_right(out, q, k, v, lse=None, **options):
    """The error is at most twice plain attention's, plus a unit in the last place."""
    exact, exact_lse = reference(q, k, v, **options)
    plain, _ = reference(q, k, v, q.dtype, **options)
    assert (out.shape, out.dtype, out.device) == (exact.shape, q.dtype, q.device)
    unit = max(torch.finfo(q.dtype).eps, 1e-5) * exact.abs().max()
    assert (out.cpu() - exact).abs().max() <= 2 * (plain - exact).abs().max() + unit
    if lse is not None:
        torch.testing.assert_close(lse.cpu(), exact_lse.float(), rtol=0, atol=2e-3)
