"""Numbers and tables as text. A table is Markdown, aligned so that it reads well in a terminal."""
from collections.abc import Sequence

from .estimate import Estimate


def number(value: float) -> str:
    size = abs(value)
    if size >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.{1 if size >= 10 else 2 if size >= 0.1 else 3}f}"


def with_spread(estimate: Estimate, unit: str = "") -> str:
    half_range = (estimate.high - estimate.low) / 2
    return number(estimate.value) + unit + (f" ±{number(half_range)}" if half_range else "")


def table(header: Sequence[str], rows: Sequence[Sequence[str]], labels: int) -> str:
    """The first labels columns are aligned to the left, and the rest to the right."""
    cells = [[cell.replace("|", "\\|") for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells)]
    rule = ["-" * (width - 1) + ("-" if i < labels else ":") for i, width in enumerate(widths)]

    def line(row: Sequence[str]) -> str:
        aligned = (
            cell.ljust(width) if i < labels else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths))
        )
        return f"| {' | '.join(aligned)} |"

    return "\n".join(map(line, [cells[0], rule, *cells[1:]]))
