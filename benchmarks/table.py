"""Results as a Markdown table."""

from collections.abc import Mapping, Sequence


def markdown(rows: Sequence[Mapping[str, object]]) -> None:
    """Print one line for each mapping. The keys are the headings."""
    headings = list(dict.fromkeys(key for row in rows for key in row))
    lines = [headings, ["---"] * len(headings)]
    lines += [[_cell(row.get(heading, "")) for heading in headings] for row in rows]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
