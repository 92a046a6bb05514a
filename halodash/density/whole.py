"""The sum of ln N_i - ln Lambda_i with each turn-off star's whole likelihood in modulus.

N_i is Suzuki's eq. 35 with p(colour, magnitude | mu) for the Gaussian. Lambda_i integrates it over
the magnitudes that would have put a star of that colour in the window and above the limit.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from halodash.arrays import Floats
from halodash.density.forward import (
    Integrals,
    Quadrature,
    Resolution,
    direction_of,
    sightline_panels,
    sightline_radii,
    volume,
)
from halodash.density.nodes import Axis, NodeWeights
from halodash.density.turnoff import STEP, TurnoffKernel
from halodash.selection.selection import TurnoffLight
from halodash.selection.window import Window
from halodash.sky.frames import Sun

_PANEL = 0.9  # mag
_OVER_MAGNITUDE = Axis(4, 8)
_FOR_THE_CONSTANT = (1, 24, 18, 6, 6)


@dataclass(frozen=True, eq=False)
class _Grid:
    """Stars' nodes, flattened over (magnitude, colour, offset), and their weights by direction.

    `spans` (nodes, limits) turns N at the nodes into Lambda at each (far end, colour, offset).
    """

    direction: Floats
    nodes: tuple[Floats, Floats, Floats]
    spans: Floats
    weights: Floats

    def columns(self, kernel: Floats) -> Floats:
        """The numerators' `kernel`, shape (points, nodes), followed by the normalisations'."""
        by_node = kernel.reshape(len(kernel), self.spans.shape[1], -1).transpose(2, 0, 1)
        integrated = (by_node @ self.spans).transpose(1, 2, 0).reshape(len(kernel), -1)
        return np.hstack([kernel, integrated])


class WholeLikelihoods:
    """On nodes in direction, magnitude, colour, error offset and the far end of a star's range."""

    def __init__(self, chord: Floats, light: TurnoffLight, window: Window, sun: Sun) -> None:
        self._turnoff, self._window, self._sun = light.turnoff, window, sun
        given = [light.colour, light.error_offset]
        grid = [x.ravel() for x in np.meshgrid(*(np.linspace(x.min(), x.max(), 12) for x in given))]
        ends = [light.turnoff.magnitude_at(mu, *grid) for mu in window.mu]
        self._red = (
            min(np.nanmin(ends[0]), light.red.min()) - 0.02,
            max(np.nanmax(ends[1]), light.red.max()) + 0.02,
        )
        direction = direction_of(chord)
        self._stars = NodeWeights([direction, light.red, *given], {1: self._red})
        self._limits = NodeWeights([direction, light.far, *given])

        worst = light.turnoff.curve.colour_error(light.red, light.error_offset).max()
        self._kernel = TurnoffKernel(light.turnoff, float(worst))
        spread = max(self._kernel.depth / 12, 0.25)
        self._edges = sightline_panels(window, (spread, spread), _PANEL, sun, chord.min())
        across, depth, colours, offsets = self._stars.spans
        self.start: Resolution = (
            2 + int(1.6 * across),
            5 + int(1.5 * depth),
            3 + int(15 * colours),
            2 if offsets else 1,
            2 if self._limits.spans[1] else 1,
            6,
        )

        # The chance of a colour is rough, but is the same for every halo. So it is taken out of
        # the kernel, and summed once.
        fine = self._grid(_FOR_THE_CONSTANT)
        totals = fine.columns(self._kernel.totals(*fine.nodes)[None])
        self.constant = float(fine.weights[0] @ np.log(totals[0]))

    def _grid(self, counts: Resolution) -> _Grid:
        across, deep, colours, offsets, ends = counts
        usual = self.start
        stars = self._stars.at((across, deep, colours, offsets), usual[:4])
        limits = self._limits.at(
            (across, ends, colours, offsets), (usual[0], usual[4], *usual[2:4])
        )
        red, colour, offset = (x.ravel() for x in np.meshgrid(*stars.axes[1:], indexing="ij"))

        far, *given = (x.ravel() for x in np.meshgrid(*limits.axes[1:], indexing="ij"))
        bright, faint = (self._turnoff.magnitude_at(mu, *given) for mu in (self._window.near, far))
        points = bright[:, None] + (faint - bright)[:, None] * _OVER_MAGNITUDE.nodes
        unit = np.clip((points - self._red[0]) / np.ptp(self._red), 0, 1 - 1e-12)
        basis = Axis.of(deep).interpolation(unit.ravel()).toarray().reshape(*points.shape, -1)
        spans = (faint - bright)[:, None] * (_OVER_MAGNITUDE.weights @ basis)
        spans = spans.reshape(len(limits.axes[1]), -1, basis.shape[-1]).transpose(1, 2, 0)

        weights = [part.reshape(len(part), -1) for part in (stars.weights, -limits.weights)]
        return _Grid(stars.axes[0], (red, colour, offset), spans, np.hstack(weights))

    def at(self, resolution: Resolution) -> Integrals:
        grid = self._grid(resolution[:-1])
        rule = Quadrature.between(self._edges, resolution[-1])
        mu = np.arange(self._edges[0] - STEP, self._edges[-1] + 2 * STEP, STEP)
        masses = self._kernel.masses(*grid.nodes, mu)
        kernel = grid.columns(rule.projection(mu).T @ masses.T)
        kernel *= volume(rule.mu_kernel)[:, None] / grid.columns(masses.sum(axis=1)[None])
        ln_r = sightline_radii(grid.direction, rule, self._sun)
        return Integrals(ln_r, kernel, grid.weights, rule.gather)
