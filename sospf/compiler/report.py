"""The size of a relaxation, known before it is built."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sospf.kernel import LimitError
from sospf.runtime.display import NotebookDisplay

MAX_BLOCK = 2_500
MAX_ENTRIES = 10_000_000
# The triplets, their temporaries, and a first-order solver's copies and iterates.
_BYTES_PER_ENTRY = 600


@dataclass(frozen=True)
class Stage:
    """The sizes of the PSD blocks after a pass, each with the number of such blocks."""

    name: str
    sizes: Counter[int]
    weakens: bool = False
    note: str = ""

    @property
    def block_count(self) -> int:
        return self.sizes.total()

    @property
    def max_block_size(self) -> int:
        return max(self.sizes, default=0)

    @property
    def entry_count(self) -> int:
        return sum(count * size * (size + 1) // 2 for size, count in self.sizes.items())


@dataclass
class SizeReport(NotebookDisplay):
    """The block sizes after each pass. The first stage is the dense relaxation, and the last is the one built."""

    degree: int
    variables: int
    stages: list[Stage] = field(default_factory=list)
    moments: int = 0  # An upper bound.

    def record_stage(self, name: str, sizes: Iterable[int], *, weakens: bool = False, note: str = "") -> None:
        """Append a stage unless `sizes` is unchanged. `sizes` lists block sizes, or maps each to its count."""
        stage = Stage(name, Counter(sizes), weakens, note)
        del stage.sizes[0]
        if note or not self.stages or stage.sizes != self.stages[-1].sizes:
            self.stages.append(stage)

    @property
    def blocks(self) -> list[int]:
        return sorted(self.stages[-1].sizes.elements(), reverse=True)

    @property
    def memory(self) -> int:
        """Rough bytes to build the SDP and solve it by a first-order method."""
        return _BYTES_PER_ENTRY * self.stages[-1].entry_count

    def require_within(self, max_block_size: int = MAX_BLOCK) -> None:
        """Raise LimitError if the last stage exceeds the block size `block` or `MAX_ENTRIES`."""
        last = self.stages[-1]
        if last.max_block_size > max_block_size or last.entry_count > MAX_ENTRIES:
            raise LimitError(
                f"the relaxation is too large: the limits are blocks of {MAX_BLOCK:,} rows and {MAX_ENTRIES:,} entries "
                f"in all. Lower the degree, or allow sparsity passes.\n{self}"
            )

    def to_json(self) -> dict[str, Any]:
        passes = [
            {"name": s.name, "blocks": s.block_count, "largest": s.max_block_size, "entries": s.entry_count}
            | {"weakens": s.weakens}
            for s in self.stages
        ]
        keys = "degree", "variables", "blocks", "moments", "memory"
        return {key: getattr(self, key) for key in keys} | {"passes": passes}

    def format_table(self) -> list[list[str]]:
        """The stages as rows of text, under a row of headings."""
        rows = [["pass", "blocks", "largest", "entries", "effect"]]
        for stage in self.stages:
            effect = "; ".join(filter(None, ["weakens" * stage.weakens, stage.note]))
            rows.append(
                [stage.name, *map(_format_count, (stage.block_count, stage.max_block_size, stage.entry_count)), effect]
            )
        return rows

    def format_summary(self) -> str:
        sizes = sorted(self.stages[-1].sizes.items(), reverse=True)
        blocks = ", ".join(f"{count:,} of size {_format_count(size)}" for size, count in sizes[:6]) or "none"
        return (
            f"Degree {self.degree} in {self.variables:,} variable{'s' * (self.variables != 1)}. "
            f"Blocks: {blocks}{', ...' * (len(sizes) > 6)}. "
            f"At most {_format_count(self.moments)} moments; about {_format_count(self.memory // 10**6 + 1)} MB."
        )

    def __str__(self) -> str:
        rows = self.format_table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = (
            "  ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:], strict=False), effect]).rstrip()
            for name, *numbers, effect in rows
        )
        return "\n".join([*lines, self.format_summary()])


def _format_count(number: int) -> str:
    return f"{number:,}" if number < 10**12 else f"~10^{round(number.bit_length() * 0.30103)}"
