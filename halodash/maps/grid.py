"""Rectangular grids on maps whose horizontal axis is a longitude, and counts of stars in them."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from functools import cache

import datashader
import numpy as np
import pandas as pd

from halodash.arrays import Floats
from halodash.sky.frames import Frame, Positions, wrap


@dataclass(frozen=True)
class Grid:
    """Cells over rising ranges. `x` is an unwrapped longitude, so it may pass 0 or 360."""

    x: tuple[float, float]
    y: tuple[float, float]
    nx: int
    ny: int

    @property
    def cell(self) -> tuple[float, float]:
        """A cell's width and height."""
        return (self.x[1] - self.x[0]) / self.nx, (self.y[1] - self.y[0]) / self.ny

    @property
    def centres(self) -> tuple[Floats, Floats]:
        dx, dy = self.cell
        return (
            self.x[0] + (np.arange(self.nx) + 0.5) * dx,
            self.y[0] + (np.arange(self.ny) + 0.5) * dy,
        )

    @property
    def solid_angles(self) -> Floats:
        """Square degrees in a cell of each row, shape (ny, 1), when `y` is a latitude."""
        edges = np.sin(np.radians(np.linspace(*self.y, self.ny + 1)))
        return np.degrees(np.diff(edges))[:, None] * self.cell[0]

    def positions(self, frame: Frame) -> Positions:
        """The cells' centres, row by row, when `y` is a latitude."""
        lon, lat = self.centres
        return Positions(np.tile(wrap(lon), self.ny), np.repeat(lat, self.nx), frame)

    def no_finer_than(self, dx: float, dy: float) -> Grid:
        """The same ranges, with cells of at least this width and height."""
        nx, ny = (self.x[1] - self.x[0]) / dx, (self.y[1] - self.y[0]) / dy
        return Grid(self.x, self.y, int(np.clip(nx, 4, self.nx)), int(np.clip(ny, 4, self.ny)))

    def count(
        self, lon: Floats, y: Floats, values: Floats | None = None, *, ordered: bool = True
    ) -> Floats:
        """Stars, or the sum of their `values`, in each cell; shape (ny, nx).

        A star whose `y` is NaN is skipped. If `lon` is `ordered`, only the stars in view are read.
        """
        total = np.zeros((self.ny, self.nx))
        for turn in range(int(np.floor(self.x[0] / 360)), int(np.ceil(self.x[1] / 360))):
            west, east = self.x[0] - 360 * turn, self.x[1] - 360 * turn
            part = slice(*lon.searchsorted([west, east + 1e-9])) if ordered else slice(None)
            columns = {"x": lon, "y": y} if values is None else {"x": lon, "y": y, "v": values}
            frame = pd.DataFrame({name: v[part] for name, v in columns.items()}, copy=False)
            if len(frame):
                canvas = datashader.Canvas(self.nx, self.ny, (west, east), self.y)
                reduction = datashader.count() if values is None else datashader.sum("v")
                total += np.nan_to_num(canvas.points(frame, "x", "y", reduction).data)
        return total


@cache
def warm_up() -> None:
    """Have Datashader compile its kernel, which takes about a second, while other work goes on."""
    one = np.ones(1)
    threading.Thread(target=Grid((0, 2), (0, 2), 2, 2).count, args=(one, one)).start()


@dataclass(frozen=True, eq=False)
class Image:
    """Values on a grid, shape (ny, nx), with NaN where nothing was surveyed."""

    grid: Grid
    values: Floats
