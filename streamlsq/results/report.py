"""Lay a summary out as text or HTML."""

import html
import math
from typing import Any

_HEADER = ("", "estimate", "std error", "t", "p", "95% low", "95% high")
_FACTS_PER_LINE = 4


def printable(text: str) -> str:
    """Escape control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def figure(value: float, digits: int = 6) -> str:
    return "-" if math.isnan(value) else f"{value:.{digits}g}"


def _rows(summary: Any) -> list[tuple[str, ...]]:
    low, high = summary.conf_int().T
    columns = (summary.params, summary.stderr, summary.tvalues, summary.pvalues, low, high)
    return [
        (printable(name), *map(figure, values, (8, 4, 4, 3, 6, 6)))
        for name, *values in zip(summary.names, *columns, strict=True)
    ]


def _facts(summary: Any) -> list[str]:
    facts = {
        "n": f"{summary.n:,}" + (f" ({summary.n_skipped:,} skipped)" if summary.n_skipped else ""),
        "dof": f"{summary.dof:,.1f}".removesuffix(".0"),
        "sigma": figure(summary.sigma),
        "rho": "-" if summary.rho is None else figure(summary.rho, 4),
        "errors": summary.errors,
        "R²": figure(summary.r2),
        "adjusted R²": figure(summary.adj_r2),
        "F": f"{figure(summary.fvalue, 4)} (p {figure(summary.f_pvalue, 3)})",
        "condition": figure(summary.condition, 3),
        "AIC": figure(summary.aic),
        "BIC": figure(summary.bic),
    }
    if summary.breusch_pagan is not None:
        statistic, p = summary.breusch_pagan
        facts["Durbin-Watson"] = figure(summary.durbin_watson, 4)
        facts["Breusch-Pagan"] = f"{figure(statistic, 4)} (p {figure(p, 3)})"
    shown = [f"{name} {value}" for name, value in facts.items() if value not in ("-", "- (p -)")]
    starts = range(0, len(shown), _FACTS_PER_LINE)
    return ["   ".join(shown[start : start + _FACTS_PER_LINE]) for start in starts]


def aligned_lines(rows: list[tuple[str, ...]]) -> list[str]:
    """A table whose first column is set left and the rest right, with a rule under row 0."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
    return [lines[0], "-" * len(lines[0]), *lines[1:]]


def as_text(summary: Any) -> str:
    lines = aligned_lines([_HEADER, *_rows(summary)])
    return "\n".join([*lines, lines[1], *_facts(summary), *summary.warnings])


def as_html(summary: Any) -> str:
    def cells(row: tuple[str, ...], tag: str) -> str:
        name, *figures = map(html.escape, row)
        return f"<tr><th>{name}</th>{''.join(f'<{tag}>{text}</{tag}>' for text in figures)}</tr>"

    body = "".join(cells(row, "td") for row in _rows(summary))
    notes = "<br>".join(
        html.escape(line).replace("   ", " &middot; ")
        for line in (*_facts(summary), *summary.warnings)
    )
    return (
        f"<table><thead>{cells(_HEADER, 'th')}</thead><tbody>{body}</tbody></table><p>{notes}</p>"
    )
