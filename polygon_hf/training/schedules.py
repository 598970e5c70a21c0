"""Values that change as a run goes from progress 0 to 1."""

import math

import numpy as np

from polygon_hf.errors import PolygonError


class Schedule:
    """A constant such as "0.5", or straight lines through points such as "0:1,0.3:0.1"."""

    def __init__(self, text: str | float, name: str = "schedule") -> None:
        points = str(text) if ":" in str(text) else f"0:{text}"
        try:
            self.at, self.values = zip(*(map(float, point.split(":")) for point in points.split(",")), strict=True)
            valid = list(self.at) == sorted(self.at) and self.at[0] >= 0 and self.at[-1] <= 1
        except ValueError:
            valid = False
        if not valid or not all(0 <= value < math.inf for value in self.values):
            raise PolygonError(f"--{name} {text}: give a number of 0 or more, or points from 0 to 1 as in 0:1,0.3:0.1.")

    def __call__(self, progress: float) -> float:
        return float(np.interp(progress, self.at, self.values))

    def __bool__(self) -> bool:
        return any(self.values)
