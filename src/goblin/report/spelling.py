"""Ids, numbers and chances as text."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from os.path import commonprefix

ABSENT = "–"


def spell(ids: Iterable[Hashable]) -> str:
    return " × ".join(map(str, ids))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(fraction: float) -> str:
    """A setting, such as the confidence, unrounded."""
    return f"{100 * fraction:.10g}%"


def chance(probability: float | None) -> str:
    """An estimated chance: rounded down, and never certain."""
    if probability is None or math.isnan(probability):
        return ABSENT
    if probability < 0.01:
        return "under 1%"
    return "over 99%" if probability > 0.99 else f"{math.floor(round(100 * probability, 9))}%"


def amounts(estimate: float, lower: float, upper: float) -> tuple[str, str]:
    """An estimate and its interval, with three digits or as many as show the interval's width."""
    digits, width = 3, upper - lower
    if 0 < width < abs(estimate) < math.inf:
        digits = min(max(3, math.floor(math.log10(abs(estimate))) - math.floor(math.log10(width)) + 2), 12)
    interval = ABSENT if math.isnan(width) else f"{_amount(lower, digits)} to {_amount(upper, digits)}"
    return _amount(estimate, digits), interval


def _amount(value: float, digits: int) -> str:
    if math.isnan(value):
        return ABSENT
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:,.0f}".replace("-", "−")
    return (f"{value:#.{digits}g}".rstrip(".") if value else "0").replace("-", "−")


def labels(ids: Iterable[Hashable], most: int) -> list[str]:
    """Ids on one line each, cut to about `most` letters so that different ones stay different."""
    texts = [_printable(str(name)) for name in ids]
    alike = defaultdict(set)
    for text in texts:
        alike[_cut(text, most)].add(text)
    short, seen = {}, Counter[str]()
    for cut, group in alike.items():
        start = max(len(commonprefix(list(group))) - most // 4, 0)  # noqa: RUF071 (ids, not paths)
        for text in sorted(group):
            label = cut if len(group) == 1 else _around(text, start, most)
            seen[label] += 1
            short[text] = label if seen[label] == 1 else f"{label} ({seen[label]})"
    return [short[text] for text in texts]


def _printable(text: str) -> str:
    return "".join(" " if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in text)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def _around(text: str, start: int, most: int) -> str:
    end = start + most - 2
    return f"{'…' * (start > 0)}{text[start:end]}{'…' * (end < len(text))}"
