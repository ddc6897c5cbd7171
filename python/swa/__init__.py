"""Attention with sliding windows, sinks and causal masks, compiled for its mask."""

import sys

from swa import compat
from swa._attention import attention
from swa._decode import append, decode
from swa._explain import Explanation, explain
from swa._merge import merge
from swa._native import set_num_threads

__all__ = [
    "Explanation",
    "append",
    "attention",
    "compat",
    "decode",
    "explain",
    "merge",
    "set_num_threads",
]

# An exported program may call the operator before anyone has called `attention`.
if sys.modules.get("torch") is not None:
    import swa.pytorch  # noqa: F401
