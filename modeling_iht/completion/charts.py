"""Where the marks of the report's charts go. report_page/charts.html draws them as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

MOST_INTERVALS = 5
CHARACTER_WIDTH = 8  # a generous guess, since the reader's font is unknown


class Frame(NamedTuple):
    """The plotting area within the picture, in SVG units. Narrow, so that text stays legible on a phone."""

    width: int = 440
    height: int = 290
    left: int = 60
    right: int = 420
    top: int = 14
    bottom: int = 240


FRAME = Frame()


class Tick(NamedTuple):
    position: float
    label: str


class Mark(NamedTuple):
    x: float
    y: float
    datum: dict[str, Any]


@dataclass(frozen=True)
class Chart:
    x_title: str
    y_title: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    marks: list[Mark]
    frame: Frame = FRAME


class Axis:
    """Runs from zero to a round number at or above `largest`, between two positions in the picture."""

    def __init__(self, largest: float, start: int, end: int, smallest_step: float = 0) -> None:
        rough = (largest or 1) / MOST_INTERVALS
        power = 10.0 ** math.floor(math.log10(rough))
        self.step = max(smallest_step, next(n * power for n in (1, 2, 5, 10) if n * power >= rough))
        self.intervals = math.ceil(round((largest or 1) / self.step, 9))
        self.start, self.end = start, end

    def position(self, value: float) -> float:
        return round(self.start + (self.end - self.start) * value / (self.step * self.intervals), 1)

    def ticks(self, as_percent: bool = False) -> list[Tick]:
        values = [self.step * number for number in range(self.intervals + 1)]
        return [
            Tick(self.position(value), f"{value:.0%}" if as_percent else _short(value)) for value in values
        ]


def learning_curve(history: Sequence[dict[str, Any]]) -> Chart:
    longest = max(entry["seconds"] for entry in history)
    unit, seconds = time_unit(longest)
    x = Axis(longest / seconds, FRAME.left, FRAME.right)
    y = Axis(max(entry["mrr"] for entry in history), FRAME.bottom, FRAME.top)
    marks = [
        Mark(x.position(entry["seconds"] / seconds), y.position(entry["mrr"]), entry) for entry in history
    ]
    return Chart(f"Training time in {unit}", "Validation MRR", x.ticks(), y.ticks(), marks)


def reliability_plot(bins: Sequence[dict[str, Any]]) -> Chart:
    """Both axes have one range, so that the frame's diagonal is perfect calibration."""
    largest = max(max(group["claimed"], group["observed"]) for group in bins)
    x = Axis(largest, FRAME.left, FRAME.right, smallest_step=0.01)
    y = Axis(largest, FRAME.bottom, FRAME.top, smallest_step=0.01)
    marks = [Mark(x.position(group["claimed"]), y.position(group["observed"]), group) for group in bins]
    return Chart(
        "Probability claimed",
        "Share that was right",
        x.ticks(as_percent=True),
        y.ticks(as_percent=True),
        marks,
    )


def degree_histogram(degrees: Sequence[dict[str, Any]]) -> Chart:
    """A mark is the middle of a bar's top."""
    y = Axis(max(group["entities"] for group in degrees), FRAME.bottom, FRAME.top, smallest_step=1)
    slot = (FRAME.right - FRAME.left) / len(degrees)
    marks = []
    for place, group in enumerate(degrees):
        top = y.position(group["entities"])
        if group["entities"]:  # the few hubs would otherwise vanish
            top = min(top, FRAME.bottom - 2)
        marks.append(Mark(round(FRAME.left + slot * (place + 0.5), 1), top, group))
    ticks = [Tick(mark.x, _degree_range(mark.datum)) for mark in marks]
    widest = CHARACTER_WIDTH * max(len(tick.label) for tick in ticks)
    return Chart("Links per entity", "Entities", ticks[:: math.ceil(widest / slot)], y.ticks(), marks)


def time_unit(seconds: float) -> tuple[str, int]:
    """The unit that suits a span of time, and its length in seconds."""
    return ("seconds", 1) if seconds < 120 else ("minutes", 60) if seconds < 7200 else ("hours", 3600)


def _degree_range(group: dict[str, Any]) -> str:
    low, high = _short(group["from"]), _short(group["to"])
    return low if low == high else f"{low}\N{EN DASH}{high}"


def _short(number: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{float(f'{number / size:.2g}'):g}{suffix}"
    return f"{number:.3g}"
