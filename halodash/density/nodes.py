"""Turn a sum over stars into a weighted sum over a few nodes.

If f is smooth in a star's coordinates, then sum_i f(x_i) = sum_j w_j f(node_j), where w_j is the
sum over stars of node j's interpolating polynomial. The weights do not depend on f. Nodes are
Gauss-Legendre points, on which the errors of smoothly spread stars cancel to high order.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numba
import numpy as np

from halodash.arrays import Floats, Indices

_MAX_ORDER = 12
_MAX_AXES = 4


@cache
def _rule(order: int) -> tuple[Floats, Floats, Floats]:
    """Gauss-Legendre points and weights on [0, 1], and the Lagrange polynomials' scales."""
    points, weights = np.polynomial.legendre.leggauss(order)
    points = (points + 1) / 2
    return points, weights / 2, 1 / (points[:, None] - points + np.eye(order)).prod(axis=1)


def _panels(count: int) -> tuple[int, int]:
    """The number of equal panels and of nodes in each, for at least `count` nodes."""
    panels = -(-count // _MAX_ORDER)
    return panels, -(-count // panels)


def quadrature(edges: Floats, count: int) -> tuple[Floats, Floats]:
    """Points and weights of a rule with at least `count` points between neighbouring `edges`."""
    panels, order = _panels(count)
    points, weights, _ = _rule(order)
    within = ((np.arange(panels)[:, None] + points) / panels).ravel()
    widths = np.diff(edges)[:, None]
    return (
        (edges[:-1, None] + widths * within).ravel(),
        (widths * np.tile(weights, panels) / panels).ravel(),
    )


@dataclass(frozen=True, eq=False)
class Nodes:
    """Each axis's nodes, and the weights on their outer product."""

    axes: list[Floats]
    weights: Floats


class NodeWeights:
    """Nodes at any resolution for one set of stars, with as few passes over them as possible."""

    def __init__(self, coordinates: Sequence[Floats]) -> None:
        self._low = np.array([values.min() for values in coordinates])
        self.spans: Floats = np.array([values.max() for values in coordinates]) - self._low
        self.spans[self.spans < 1e-9] = 0
        self._unit = np.zeros((_MAX_AXES, len(coordinates[0])))
        for axis in np.flatnonzero(self.spans):
            self._unit[axis] = (coordinates[axis] - self._low[axis]) / self.spans[axis]
        self._counts = np.zeros(len(coordinates), dtype=int)
        self._finest = np.zeros(())

    def at(self, counts: Sequence[int]) -> Nodes:
        """At least `counts` nodes on each axis; one on an axis where the stars do not differ."""
        wanted = np.where(self.spans > 0, counts, 1)
        if (wanted > self._counts).any():
            self._counts = np.maximum(wanted, self._counts)
            self._finest = _accumulate(self._unit, self._counts)
        weights = self._finest
        for axis in np.flatnonzero(wanted < self._counts):
            # The finest nodes stand in for the stars.
            basis = _basis(_unit_nodes(self._counts[axis]), wanted[axis])
            weights = np.moveaxis(np.tensordot(weights, basis, axes=(axis, 0)), -1, axis)
        ranges = zip(self._low, self.spans, wanted, strict=True)
        return Nodes([low + span * _unit_nodes(count) for low, span, count in ranges], weights)


def _unit_nodes(count: int) -> Floats:
    return quadrature(np.array([0.0, 1.0]), int(count))[0]


def _basis(x: Floats, count: int) -> Floats:
    """Every node's interpolating polynomial at `x` in (0, 1), shape (len(x), nodes)."""
    panels, order = _panels(int(count))
    points, _, scales = _rule(order)
    panel, within = np.divmod(x * panels, 1)
    factors = np.where(np.eye(order, dtype=bool), 1, (within[:, None] - points)[:, None])
    basis = np.zeros((len(x), panels, order))
    basis[np.arange(len(x)), panel.astype(int)] = factors.prod(axis=2) * scales
    return basis.reshape(len(x), -1)


def _accumulate(unit: Floats, counts: Indices) -> Floats:
    padded = [*counts.tolist(), *[1] * (_MAX_AXES - len(counts))]
    panels, orders = np.array([_panels(count) for count in padded]).T
    points, scales = np.zeros((2, _MAX_AXES, _MAX_ORDER))
    for axis, order in enumerate(orders):
        points[axis, :order], _, scales[axis, :order] = _rule(order)
    cells = _sum_polynomials(unit, panels.copy(), orders.copy(), points, scales)
    # (panel on each axis, node on each axis) -> (panel, node) on each axis
    interleaved = np.arange(2 * _MAX_AXES).reshape(2, -1).T.ravel()
    weights = cells.reshape(*panels, *orders).transpose(interleaved)
    return np.asarray(weights.reshape((panels * orders)[: len(counts)]))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _sum_polynomials(
    unit: Floats, panels: Indices, orders: Indices, points: Floats, scales: Floats
) -> Floats:
    """Weights, shape (cells, nodes of the first axis, nodes of the other three)."""
    n_inner = orders[1] * orders[2] * orders[3]
    weights = np.zeros((panels[0] * panels[1] * panels[2] * panels[3], orders[0], n_inner))
    basis = np.empty((_MAX_AXES, _MAX_ORDER))
    inner = np.empty(n_inner)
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
        at = 0
        for j in range(orders[1]):
            for k in range(orders[2]):
                for m in range(orders[3]):
                    inner[at] = basis[1, j] * basis[2, k] * basis[3, m]
                    at += 1
        for j in range(orders[0]):
            for k in range(n_inner):
                weights[cell, j, k] += basis[0, j] * inner[k]
    return weights
