"""Writes the .mlir files of this folder. Needs the packages `torch` and `torch-mlir`."""

from math import inf
from pathlib import Path

import torch
from torch.nn.functional import scaled_dot_product_attention
from torch_mlir import fx

QUERIES, KEYS = 12, 20


def repeat(x):
    batch, heads, length, dim = x.shape
    return x[:, :, None].expand(batch, heads, 2, length, dim).reshape(batch, -1, length, dim)


def streaming(q, k, v):
    scores = q @ k.repeat_interleave(2, 1).transpose(-1, -2) / 8
    i, j = torch.arange(KEYS - QUERIES, KEYS)[:, None], torch.arange(KEYS)
    visible = (j <= i) & ((j > i - 5) | (j < 2))
    return scores.masked_fill(~visible, -inf).softmax(-1) @ v.repeat_interleave(2, 1)


def sdpa(q, k, v):
    return scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)


BIAS = torch.full((QUERIES, KEYS), -inf, dtype=torch.float16).triu(KEYS - QUERIES + 1)


def constant_bias(q, k, v):
    scores = torch.tanh(q @ repeat(k).transpose(2, 3) * 0.125 / 2) * 2 + BIAS
    return scores.softmax(-1, dtype=torch.float32).to(q.dtype) @ repeat(v)


def einsum(q, k, v):
    """Takes [batch, length, heads, dim]."""
    scores = torch.einsum("bihd,bjhd->bhij", q * 0.125, k)
    band = torch.ones(QUERIES, KEYS, dtype=torch.bool).tril(10).triu(5)
    return torch.einsum("bhij,bjhd->bihd", torch.where(band, scores, -inf).softmax(-1), v)


GROUPED = (2, 4, QUERIES, 64), (2, 2, KEYS, 64)
for function, dtype, (q_shape, kv_shape) in [
    (streaming, torch.float32, GROUPED),
    (sdpa, torch.float32, GROUPED),
    (constant_bias, torch.float16, GROUPED),
    (einsum, torch.float32, ((2, QUERIES, 3, 64), (2, KEYS, 3, 64))),
]:
    model = torch.nn.Module()
    model.forward = function
    arguments = [torch.zeros(shape, dtype=dtype) for shape in (q_shape, kv_shape, kv_shape)]
    module = fx.export_and_import(model, *arguments, output_type="linalg-on-tensors")
    header = f"// What torch-mlir makes of `{function.__name__}` in export.py.\n\n"
    Path(__file__).with_name(f"{function.__name__}.mlir").write_text(header + str(module))
