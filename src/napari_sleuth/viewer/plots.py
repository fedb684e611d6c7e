"""A histogram or a scatter plot of a table's columns, in fractions of its width and height."""

import math

import numpy as np
import pandas as pd
from scipy import ndimage

# They identify or place a row, and so are not what one first wants to see.
_NOT_MEASURES = (
    *("id", "whole", "label_id", "parent", "t", "z", "slice", "plane", "row", "column"),
    *("first_plane", "last_plane", "missed_planes"),
)


def numeric_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns that can be plotted, the measurements first."""
    names = [name for name, dtype in table.dtypes.items() if dtype.kind in "iuf"]
    return sorted(names, key=lambda name: name in _NOT_MEASURES)


class Axis:
    """The range of some values, and where each lies in it: from 0 to 1, or NaN."""

    def __init__(self, values: pd.Series | np.ndarray, margin: float = 0.04) -> None:
        numbers = pd.Series(values).to_numpy(float, na_value=np.nan)
        finite = numbers[np.isfinite(numbers)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0, 1)
        spare = (high - low) * margin if high - low > 1e-9 * abs(high) else max(abs(high) / 10, 0.5)
        self.low, self.span = low - spare, high - low + 2 * spare
        self.at = np.where(np.isfinite(numbers), (numbers - self.low) / self.span, np.nan)

    def ticks(self, most: int) -> dict[str, float]:
        """Return round values in the range, and where they lie."""
        rough = self.span / max(most, 2) / 1.5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        steps = range(math.ceil(self.low / step), math.floor((self.low + self.span) / step) + 1)
        return {f"{n * step:.6g}": (n * step - self.low) / self.span for n in steps}


class Histogram:
    """How many rows have each value of a column."""

    def __init__(self, values: pd.Series) -> None:
        self.x = Axis(values, margin=1e-6)
        self._bars = int(np.clip(1.5 * math.sqrt(len(values)), 8, 50))
        self._bar_of = np.nan_to_num(self.x.at * self._bars, nan=self._bars).astype(int)
        self._tallest = 1.05 * max(self._counts(slice(None)).max(), 2)
        self.y = Axis(np.array([0, self._tallest]), margin=0)

    def picture(self, rows: np.ndarray | slice, height: int, width: int) -> np.ndarray:
        """Return which pixels some rows cover, from the bottom up."""
        bar = np.arange(width) * self._bars // width
        tops = np.ceil(self._counts(rows) / self._tallest * height)[bar]
        tops[:-1][np.diff(bar) > 0] *= width < 4 * self._bars  # a gap, where there is room
        return np.arange(height)[:, None] < tops

    def within(self, start: tuple[float, float], end: tuple[float, float]) -> np.ndarray:
        """Return which rows are in the bars that a drag from one (x, y) to another touches."""
        first, last = (np.sort([start[0], end[0]]) * self._bars).clip(0, self._bars - 1).astype(int)
        return (self._bar_of >= first) & (self._bar_of <= last)

    def under(self, point: tuple[float, float], reach: tuple[float, float]) -> np.ndarray:
        """Return which rows a click is on."""
        return self.within(point, point)

    def _counts(self, rows: np.ndarray | slice) -> np.ndarray:
        return np.bincount(self._bar_of[rows], minlength=self._bars + 1)[:-1]


class Scatter:
    """A dot for each row. Its methods are those of `Histogram`."""

    def __init__(self, x: pd.Series, y: pd.Series) -> None:
        self.x, self.y = Axis(x), Axis(y)

    def picture(self, rows: np.ndarray | slice, height: int, width: int) -> np.ndarray:
        x, y = self.x.at[rows], self.y.at[rows]
        dots, shown = np.zeros((height, width), bool), np.isfinite(x + y)
        dots[(y[shown] * height).astype(int), (x[shown] * width).astype(int)] = True
        radius = 2 if len(x) < 2_000 else 1 if len(x) < 50_000 else 0
        offsets = np.arange(-radius, radius + 1) ** 2
        return ndimage.binary_dilation(dots, offsets[:, None] + offsets <= radius**2 + 1)

    def within(self, start: tuple[float, float], end: tuple[float, float]) -> np.ndarray:
        (left, low), (right, high) = np.sort([start, end], axis=0)
        x, y = self.x.at, self.y.at
        return (x >= left) & (x <= right) & (y >= low) & (y <= high)

    def under(self, point: tuple[float, float], reach: tuple[float, float]) -> np.ndarray:
        away = np.hypot((self.x.at - point[0]) / reach[0], (self.y.at - point[1]) / reach[1])
        near = away <= 1
        return near & (np.arange(len(away)) == np.nanargmin(away)) if near.any() else near
