"""Turn a sum over stars into a weighted sum over a few nodes.

If f is smooth in a star's coordinates, then sum_i f(x_i) = sum_j w_j f(node_j), where w_j is the
sum over stars of node j's interpolating polynomial. The weights do not depend on f. Nodes are
Gauss-Legendre points, on which the errors of smoothly spread stars cancel to high order.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numba
import numpy as np
from scipy.sparse import csr_array

from halodash.arrays import Floats, Indices

MAX_ORDER = 12
_PASS_ORDER = 6
_HEADROOM = 6
_MAX_AXES = 4
_CHUNK = 65_536


@cache
def _rule(order: int) -> tuple[Floats, Floats, Floats]:
    """Gauss-Legendre points and weights on [0, 1], and the Lagrange polynomials' scales."""
    points, weights = np.polynomial.legendre.leggauss(order)
    points = (points + 1) / 2
    return points, weights / 2, 1 / (points[:, None] - points + np.eye(order)).prod(axis=1)


@dataclass(frozen=True)
class Axis:
    """Nodes on [0, 1]: `order` Gauss-Legendre points in each of a number of equal panels."""

    panels: int
    order: int

    @classmethod
    def of(cls, count: int, max_order: int = MAX_ORDER) -> Axis:
        """An axis of at least `count` nodes."""
        panels = -(-count // max_order)
        return cls(panels, -(-count // panels))

    @property
    def nodes(self) -> Floats:
        return ((np.arange(self.panels)[:, None] + _rule(self.order)[0]) / self.panels).ravel()

    @property
    def weights(self) -> Floats:
        """Quadrature weights."""
        return np.tile(_rule(self.order)[1], self.panels) / self.panels

    def interpolation(self, x: Floats) -> csr_array:
        """Every node's interpolating polynomial at `x` in (0, 1), shape (len(x), nodes)."""
        points, _, scales = _rule(self.order)
        panel, within = np.divmod(x * self.panels, 1)
        factors = np.where(np.eye(self.order), 1, (within[:, None] - points)[:, None])
        columns = panel.astype(int)[:, None] * self.order + np.arange(self.order)
        starts = np.arange(len(x) + 1) * self.order
        return csr_array(
            ((factors.prod(axis=2) * scales).ravel(), columns.ravel(), starts),
            shape=(len(x), self.panels * self.order),
        )


@lru_cache(maxsize=256)
def _gathering(source: Axis, target: Axis) -> csr_array:
    """Moves weights from one axis's nodes to another's."""
    return target.interpolation(source.nodes).T.tocsr()


@dataclass(frozen=True, eq=False)
class Nodes:
    """Each axis's nodes, and the weights on their outer product."""

    axes: list[Floats]
    weights: Floats


class NodeWeights:
    """Nodes at any resolution for one set of stars, usually from one pass over them."""

    def __init__(
        self, coordinates: Sequence[Floats], ranges: Mapping[int, tuple[float, float]] | None = None
    ) -> None:
        """An axis spans its stars, unless `ranges` gives it a wider range."""
        ends = [(ranges or {}).get(k) or (x.min(), x.max()) for k, x in enumerate(coordinates)]
        self._low = np.array(ends)[:, 0]
        self.spans: Floats = np.ptp(ends, axis=1)
        self.spans[self.spans < 1e-9] = 0
        self._coordinates = coordinates
        self._passes: dict[tuple[Axis, ...], Floats] = {}

    def at(self, counts: Sequence[int], expected: Sequence[int]) -> Nodes:
        """At least `counts` nodes on each axis; one on an axis where the stars do not differ.

        A pass fills a much finer grid than `expected`, which then stands in for the stars.
        """
        axes, fine = [], []
        for count, usual, span in zip(counts, expected, self.spans, strict=True):
            room = _HEADROOM * usual
            room *= 2 ** max(int(np.ceil(np.log2(1.3 * count / room))), 0)
            axes.append(Axis.of(count if span else 1))
            fine.append(Axis.of(room if span else 1, _PASS_ORDER))
        if tuple(fine) not in self._passes:
            self._passes[tuple(fine)] = self._accumulate(fine)

        weights = self._passes[tuple(fine)]
        for axis, source in zip(axes, fine, strict=True):
            # Contract the first axis and put the result last, so that all return to their places.
            gathered = _gathering(source, axis) @ weights.reshape(len(weights), -1)
            weights = gathered.T.reshape(*weights.shape[1:], -1)
        ranges = zip(self._low, self.spans, axes, strict=True)
        return Nodes([low + span * axis.nodes for low, span, axis in ranges], weights)

    def _accumulate(self, axes: list[Axis]) -> Floats:
        padded = [Axis(1, 1)] * (_MAX_AXES - len(axes)) + axes
        panels = np.array([axis.panels for axis in padded])
        orders = np.array([axis.order for axis in padded])
        points, scales = np.zeros((2, _MAX_AXES, _PASS_ORDER))
        for k, order in enumerate(orders):
            points[k, :order], _, scales[k, :order] = _rule(order)

        cells = np.zeros((panels.prod(), orders[:2].prod(), orders[2:].prod()))
        n_stars = len(self._coordinates[0])
        for first in range(0, n_stars, _CHUNK):
            unit = np.zeros((_MAX_AXES, min(_CHUNK, n_stars - first)))
            for k in np.flatnonzero(self.spans).tolist():
                values = self._coordinates[k][first : first + _CHUNK]
                unit[k - len(axes)] = (values - self._low[k]) / self.spans[k]
            _add_polynomials(unit, panels, orders, points, scales, cells)

        # (panel on each axis, node on each axis) -> (panel, node) on each axis
        interleaved = np.arange(2 * _MAX_AXES).reshape(2, -1).T.ravel()
        weights = cells.reshape(*panels, *orders).transpose(interleaved)
        return np.asarray(weights.reshape((panels * orders)[-len(axes) :]))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _add_polynomials(
    unit: Floats, panels: Indices, orders: Indices, points: Floats, scales: Floats, cells: Floats
) -> None:
    """Add stars to `cells`, shape (cells, nodes of two axes, nodes of the other two)."""
    basis = np.empty((_MAX_AXES, _PASS_ORDER))
    inner = np.empty(cells.shape[2])
    for star in range(unit.shape[1]):
        cell = 0
        for axis in range(_MAX_AXES):
            x = unit[axis, star] * panels[axis]
            panel = min(int(x), panels[axis] - 1)
            cell = cell * panels[axis] + panel
            x -= panel
            before = after = 1.0
            for j in range(orders[axis]):
                basis[axis, j] = before * scales[axis, j]
                before *= x - points[axis, j]
            for j in range(orders[axis] - 1, -1, -1):
                basis[axis, j] *= after
                after *= x - points[axis, j]
        for j in range(orders[2]):
            for k in range(orders[3]):
                inner[j * orders[3] + k] = basis[2, j] * basis[3, k]
        for j in range(orders[0]):
            for k in range(orders[1]):
                outer = basis[0, j] * basis[1, k]
                row = cells[cell, j * orders[1] + k]
                for m in range(len(inner)):
                    row[m] += outer * inner[m]
