"""Results as JSON, as a Markdown table and as a chart."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmarks.cases import Case


@dataclass(frozen=True)
class Timing:
    #: `None` if it did not run or was wrong, and then `note` says why.
    microseconds: float | None
    #: Beside a time, what it left out.
    note: str | None = None


@dataclass
class Row:
    case: Case
    timings: dict[str, Timing] = field(default_factory=dict)

    def get_time(self, peer: str) -> float | None:
        return self.timings[peer].microseconds if peer in self.timings else None

    @property
    def speedup(self) -> float | None:
        """The best peer's time over ours."""
        ours = self.get_time("swa")
        others = [time for peer in self.timings if peer != "swa" and (time := self.get_time(peer))]
        return min(others) / ours if ours and others else None

    @property
    def flops(self) -> int:
        """The backward pass needs five products for the forward pass's two."""
        return self.case.flops * 7 // 2 if self.case.train else self.case.flops

    @property
    def unit(self) -> str:
        return "GB/s" if self.case.is_bound_by_memory else "TFLOP/s"

    def get_rate(self, peer: str) -> float | None:
        """Of useful work."""
        work = self.case.bytes * 1e-3 if self.case.is_bound_by_memory else self.flops * 1e-6
        return work / time if (time := self.get_time(peer)) else None


_LATENCIES = {
    "import_ms": "`import swa`, ms",
    "first_call_ms": "First call, ms",
    "first_call_from_disk_ms": "The same from the disk cache, ms",
    "first_small_call_ms": "Then the first call of a small size class, ms",
    "warm_call_us": "Warm call, µs of the host",
    "sdpa_warm_call_us": "The same for `scaled_dot_product_attention`",
    "warm_compat_call_us": "The same through `swa.compat`",
    "warm_call_with_gradients_us": "The same for inputs that need gradients",
    "warm_decode_call_us": "The same for `swa.decode`",
}


def _escape(text: str) -> str:
    return "".join(f"\\{c}" if c in "\\`*_[]<>|$&" else c for c in " ".join(text.split()))


def _table(lines: list[list[str]]) -> list[str]:
    rule = ["---"] + ["---:"] * (len(lines[0]) - 1)
    return [f"| {' | '.join(line)} |" for line in (lines[0], rule, *lines[1:])] + [""]


@dataclass
class Report:
    #: The hardware, the versions and the command.
    setting: dict[str, str]
    rows: list[Row] = field(default_factory=list)
    latency: dict[str, float] = field(default_factory=dict)

    @property
    def peers(self) -> list[str]:
        return list(dict.fromkeys(peer for row in self.rows for peer in row.timings))

    @property
    def unit(self) -> str:
        return self.rows[0].unit if self.rows else ""

    def to_markdown(self) -> str:
        notes: dict[str, int] = {}

        def number(value: float | None, digits: int) -> str:
            return "-" if value is None else f"{value:.{digits}f}"

        def cell(timing: Timing) -> str:
            text = number(timing.microseconds, 1)
            if timing.note is None:
                return text
            return f"{text} ({notes.setdefault(timing.note, len(notes) + 1)})"

        table = [["Case, µs", *self.peers, f"swa, {self.unit}", "Best peer / swa"]]
        for row in self.rows:
            cells = [cell(row.timings.get(peer, Timing(None))) for peer in self.peers]
            rates = number(row.get_rate("swa"), 0), number(row.speedup, 2)
            table.append([_escape(row.case.name), *cells, *rates])
        lines = [_escape("; ".join(f"{key}: {x}" for key, x in self.setting.items())), ""]
        if self.rows:
            lines += _table(table)
        if notes:
            lines += [f"{index}. {_escape(note)}" for note, index in notes.items()] + [""]
        if self.latency:
            costs = [[label, f"{self.latency[key]:.1f}"] for key, label in _LATENCIES.items()]
            lines += _table([["Cost", "Time"], *costs])
        return "\n".join(lines)

    def draw(self, path: Path) -> None:
        """Bars of useful work. A hatched one left work out, yet is credited with all of it."""
        from matplotlib.figure import Figure
        from matplotlib.patches import Patch

        peers = self.peers
        figure = Figure((9, 1.4 + 0.16 * (len(peers) + 1) * len(self.rows)), layout="constrained")
        axes, height = figure.subplots(), 1 / (len(peers) + 1)
        for place, row in enumerate(self.rows):
            for index, peer in enumerate(peers):
                if rate := row.get_rate(peer):
                    axes.barh(
                        place + (index - (len(peers) - 1) / 2) * height,
                        rate,
                        height,
                        color=f"C{index}",
                        hatch="///" if row.timings[peer].note else None,
                        edgecolor="white",
                    )
        axes.set_yticks(
            range(len(self.rows)), [row.case.name for row in self.rows], parse_math=False
        )
        axes.set_ylim(len(self.rows) - 0.5, -0.5)
        axes.set_xlabel(f"Useful {self.unit} on {self.setting['device']}")
        keys = [Patch(color=f"C{index}", label=peer) for index, peer in enumerate(peers)]
        keys.append(Patch(facecolor="gray", edgecolor="white", hatch="///", label="does less"))
        figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
        figure.savefig(path)

    def write(self, folder: Path) -> None:
        content = asdict(self)
        for entry, row in zip(content["rows"], self.rows, strict=True):
            entry |= {"flops": row.flops, "bytes": row.case.bytes}
        (folder / "results.json").write_text(json.dumps(content, indent=1) + "\n")
        (folder / "table.md").write_text(self.to_markdown(), encoding="utf-8")
