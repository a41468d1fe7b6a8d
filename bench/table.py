"""Figures, their targets, and the table that shows them."""

import operator
from dataclasses import dataclass

RELATIONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge}
LAYOUT = "{:<52} {:>10} {:>10} {:>8}  {:<15} {}"


@dataclass(frozen=True)
class Target:
    relation: str
    limit: float
    of_ratio: bool = False  # whether it limits the ratio to perf, not sonde's own figure


@dataclass(frozen=True)
class Row:
    name: str
    form: str  # how to print a figure, such as "{:.1f} MB"
    target: Target | None  # None for a figure that is only shown
    sonde: float
    perf: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.sonde / self.perf if self.perf else None

    @property
    def met(self) -> bool:
        if not self.target:
            return True
        figure = self.ratio if self.target.of_ratio else self.sonde
        return figure is not None and RELATIONS[self.target.relation](figure, self.target.limit)


def print_header() -> None:
    print(LAYOUT.format("", "sonde", "perf", "ratio", "target", "").rstrip(), flush=True)


def describe(target: Target, form: str) -> str:
    limit = ("{:.3g} x" if target.of_ratio else form).format(target.limit)
    return f"{target.relation} {limit}"


def print_row(row: Row) -> None:
    line = LAYOUT.format(
        row.name,
        row.form.format(row.sonde),
        "" if row.perf is None else row.form.format(row.perf),
        "" if row.ratio is None else f"{row.ratio:.3g}",
        describe(row.target, row.form) if row.target else "",
        "" if not row.target else "met" if row.met else "MISSED",
    ).rstrip()
    print(line, flush=True)
