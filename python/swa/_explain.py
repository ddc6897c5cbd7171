"""What the compiler makes of a call."""

import html
import inspect
from dataclasses import dataclass
from typing import Any

from swa import _native
from swa._attention import add_given, attention, prepare_operands, read_pair
from swa._options import Options, read_options, wrong_type


@dataclass(frozen=True, repr=False)
class Explanation:
    """Prints as a summary. A notebook also shows the picture and the code."""

    #: The chip, or "cpu".
    target: str
    #: The `#swa.schedule` that the cost model chose.
    schedule: str
    #: The IR as "input", then after each of the compiler's passes, by its name.
    ir: dict[str, str]
    #: `None` for the CPU.
    ptx: str | None
    #: The mask, with the tiles that the kernel visits.
    svg: str
    #: The share of the computed scores that the mask throws away.
    wasted_share: float

    def __repr__(self) -> str:
        return (
            f"target: {self.target}\n"
            f"schedule: {self.schedule}\n"
            f"wasted: {self.wasted_share:.1%} of the computed scores\n"
            f"ir: {', '.join(self.ir)}"
        )

    def _repr_html_(self) -> str:
        listings = self.ir if self.ptx is None else {**self.ir, "PTX": self.ptx}
        return "".join(
            [
                f"<p><code>{html.escape(self.target)} {html.escape(self.schedule)}</code></p>",
                self.svg,
                *(
                    f"<details><summary>{html.escape(name)}</summary>"
                    f"<pre>{html.escape(text)}</pre></details>"
                    for name, text in listings.items()
                ),
            ]
        )


def explain(q: Any, k: Any, v: Any, *, target: str | None = None, **arguments: Any) -> Explanation:
    """Compiles `attention(q, k, v, **arguments)` without running it, and shows the steps.

    The picture is of one sequence. It follows `q_start`, `kv_len` and `kv_first` where they are
    ints, and takes packed sequences as one.

    Args:
        target: A chip such as "sm_90a", or "cpu". By default, the GPU that the arrays are on.
            For host arrays it is "sm_90a", or "cpu" if they are f32.
    """
    if target is not None and not isinstance(target, str):
        raise wrong_type("target", target, "a chip such as 'sm_90a', 'cpu' or None")
    call = inspect.signature(attention).bind(q, k, v, **arguments)
    call.apply_defaults()
    take = call.arguments.pop
    options = read_options(*map(take, Options._fields))
    return_lse = take("return_lse")
    operands = {name: take(name) for name in ("q", "k", "v")}
    operands |= read_pair("anchors", take("anchors"), "k_anchor", "v_anchor")
    add_given(operands, call.arguments)
    backend = prepare_operands(operands)
    layouts = backend.pack_all(operands, backend.list_results(options, operands, return_lse))
    found = _native.explain(options, layouts, target or "")
    return Explanation(**found | {"ir": dict(found["ir"])})
