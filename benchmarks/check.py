"""Whether a result is right, judged on a sample of rows."""

import torch
from torch import Tensor

from benchmarks.cases import Case, Inputs


def _attend(case: Case, inputs: Inputs, rows: Tensor, dtype: torch.dtype) -> Tensor:
    """Plain attention for `rows` of the last sequence, with its products in `dtype`."""
    q, k, v = inputs.q[-1, rows], inputs.k[-1], inputs.v[-1]
    visible = case.sees(rows[:, None], torch.arange(case.kv_len, device=q.device)[None])
    if case.anchors and inputs.anchors:
        k, v = torch.cat([k, inputs.anchors[0][-1]]), torch.cat([v, inputs.anchors[1][-1]])
        visible = torch.nn.functional.pad(visible, (0, case.anchors), value=True)
    grouped = q.to(dtype).unflatten(1, (case.kv_heads, -1)) * case.dim**-0.5
    scores = torch.einsum("ihgd,jhd->hgij", grouped, k.to(dtype)).double()
    scores = scores.masked_fill(~visible, -torch.inf)
    lse = scores.logsumexp(-1, keepdim=True)
    if case.sink_logits and inputs.sink_logits is not None:
        lse = lse.logaddexp(inputs.sink_logits.view(case.kv_heads, -1, 1, 1).double())
    weights = (scores - lse).exp().nan_to_num().to(dtype)
    return torch.einsum("hgij,jhd->ihgd", weights, v.to(dtype)).flatten(1, 2)


def check(case: Case, inputs: Inputs, out: Tensor) -> None:
    """Raises unless each row is within twice plain attention's error plus two roundings."""
    if out.shape != inputs.q.shape or not out.isfinite().all():
        raise ArithmeticError("the result has the wrong shape or is not finite")
    rows = torch.linspace(0, case.q_len - 1, 64, device=out.device).long().unique()
    exact = _attend(case, inputs, rows, torch.float64)
    error, plain = (
        (x - exact).norm(dim=-1) for x in (out[-1, rows], _attend(case, inputs, rows, out.dtype))
    )
    wrong = error > 2 * plain + 2 * torch.finfo(out.dtype).eps * exact.norm(dim=-1)
    if wrong.any():
        raise ArithmeticError(f"{int(wrong.sum())} of {wrong.numel()} sampled rows are wrong")
