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
from halodash.density.nodes import Axis, Nodes, NodeWeights
from halodash.photometry.kernel import STEP
from halodash.selection.selection import TurnoffLight
from halodash.selection.window import Window
from halodash.sky.frames import Sun

_KEPT = 10
_PANEL = 0.9  # mag
_OVER_MAGNITUDE = Axis(8, 8)
_OVER_ERROR = Axis(1, 14)
_FOR_THE_CONSTANT = (1, 24, 16, 6, 6)


@dataclass(frozen=True, eq=False)
class _Grid:
    """The nodes' weights by direction, and the kernel on (magnitude, colour, offset) nodes.

    `chance` is that of each node's colour. The kernel's masses are `mixes` (magnitudes, colours,
    offsets, errors) of `shapes` (colours, errors, steps). `spans` (colours x offsets, magnitudes,
    far ends) integrates N at the nodes into Lambda.
    """

    direction: Floats
    red: Floats
    weights: Floats
    chance: Floats
    mixes: Floats
    shapes: Floats
    spans: Floats

    def integrated(self, values: Floats) -> Floats:
        """`values` (points, nodes) times the chance of the colour, summed over each range."""
        by_node = (values * self.chance).reshape(len(values), len(self.red), -1).transpose(2, 0, 1)
        return (by_node @ self.spans).transpose(1, 2, 0).reshape(len(values), -1)

    @property
    def totals(self) -> Floats:
        """Lambda for a halo with equal stars in each magnitude of modulus."""
        return np.asarray(self.integrated(np.ones((1, len(self.chance))))[0])


class WholeLikelihoods:
    """On nodes in direction, magnitude, colour, error offset and the far end of a star's range."""

    anchored = True

    def __init__(self, chord: Floats, light: TurnoffLight, window: Window, sun: Sun) -> None:
        self._turnoff, self._window, self._sun = light.turnoff, window, sun
        given = [light.colour, light.error_offset]
        grid = [x.ravel() for x in np.meshgrid(*(np.linspace(x.min(), x.max(), 12) for x in given))]
        ends = [light.turnoff.magnitude_at(mu, *grid) for mu in window.mu]
        self._red = (
            float(min(np.nanmin(ends[0]), light.red.min())) - 0.02,
            float(max(np.nanmax(ends[1]), light.red.max())) + 0.02,
        )
        direction = direction_of(chord)
        self._stars = NodeWeights([direction, light.red, *given], {1: self._red})
        self._far = light.far[:1]
        varies = np.ptp(light.far) > 1e-9
        self._limits = NodeWeights([direction, light.far, *given]) if varies else None

        self._kernel = light.turnoff.kernel
        # Panels in the tails are stretched or dropped to end where the kernel does.
        first, last = self._red + self._kernel.offsets[[0, -1]]
        edges = sightline_panels(window, (0.4, 0.4), _PANEL, sun, chord.min())
        self._edges = np.array([first, *edges[(edges > first + 0.5) & (edges < last - 0.5)], last])
        across, depth, colours, offsets = self._stars.spans
        self.start: Resolution = (
            3 + int(3 * across),
            8 + int(4.5 * depth),
            4 + int(20 * colours),
            3 if offsets else 1,
            4 if varies else 1,
            12,
        )
        self._built: dict[Resolution, Integrals] = {}

        # The chance of a colour is rough, but is the same for every halo. So it is taken out of
        # the kernel, and summed once.
        fine = self._grid(_FOR_THE_CONSTANT)
        self.constant = float(fine.weights[0] @ np.log(np.concatenate([fine.chance, fine.totals])))

    def _grid(self, counts: Resolution) -> _Grid:
        across, deep, colours, offsets, ends = counts
        usual = [(count + 1) // 2 + 1 for count in self.start]
        stars = self._stars.at((across, deep, colours, offsets), usual[:4])
        if self._limits:
            expected = usual[0], usual[4], *usual[2:4]
            limits = self._limits.at((across, ends, colours, offsets), expected)
        else:
            axes = [stars.axes[0], self._far, *stars.axes[2:]]
            limits = Nodes(axes, stars.weights.sum(axis=1, keepdims=True))
        direction, red, colour, offset = stars.axes

        # The kernel's shape depends on magnitude and offset only through the colour's error.
        ln_error = np.log(self._turnoff.curve.colour_error(red[:, None], offset))
        least, span = ln_error.min() - 0.01, np.ptp(ln_error) + 0.02
        tabled = np.meshgrid(colour, np.exp(least + span * _OVER_ERROR.nodes), indexing="ij")
        chance, shapes = self._kernel.shapes(*(x.ravel() for x in tabled))
        mixes = _OVER_ERROR.interpolation((ln_error.ravel() - least) / span).toarray()
        mixes = mixes.reshape(len(red), 1, len(offset), -1)
        chance = np.exp(mixes @ np.log(chance).reshape(len(colour), -1, 1)).ravel()

        far, *given = (x.ravel() for x in np.meshgrid(*limits.axes[1:], indexing="ij"))
        bright, faint = (self._turnoff.magnitude_at(mu, *given) for mu in (self._window.near, far))
        points = bright[:, None] + (faint - bright)[:, None] * _OVER_MAGNITUDE.nodes
        unit = np.clip((points - self._red[0]) / np.ptp(self._red), 0, 1 - 1e-12)
        basis = Axis.of(deep).interpolation(unit.ravel()).toarray().reshape(*points.shape, -1)
        spans = (faint - bright)[:, None] * (_OVER_MAGNITUDE.weights @ basis)
        spans = spans.reshape(len(limits.axes[1]), -1, basis.shape[-1]).transpose(1, 2, 0)

        weights = [part.reshape(len(part), -1) for part in (stars.weights, -limits.weights)]
        return _Grid(
            direction,
            red,
            np.hstack(weights),
            chance,
            mixes,
            shapes.reshape(*tabled[0].shape, -1),
            spans,
        )

    def at(self, resolution: Resolution) -> Integrals:
        """Kept, since building one is slow and every model asks for the same few."""
        if resolution not in self._built:
            self._built = dict([*self._built.items()][-_KEPT:]) | {
                resolution: self._build(resolution)
            }
        return self._built[resolution]

    def _build(self, resolution: Resolution) -> Integrals:
        grid = self._grid(resolution[:-1])
        rule = Quadrature.between(self._edges, resolution[-1])
        offsets = self._kernel.offsets
        mu = (
            self._red[0]
            + offsets[0]
            + STEP * np.arange(-2, len(offsets) + np.ptp(self._red) / STEP + 4)
        )
        projection = rule.projection(mu) * volume(rule.mu_kernel)

        # Slide the kernel to each magnitude. A cubic spline's taps keep its mean and its width.
        first, t = np.divmod((grid.red - self._red[0]) / STEP + 1, 1)
        taps = [(1 - t) ** 3, 4 - 6 * t**2 + 3 * t**3, 1 + 3 * (t + t**2 - t**3), t**3]
        kernel = np.empty(
            (len(grid.red), len(grid.shapes), grid.mixes.shape[2], len(rule.mu_kernel))
        )
        for k, start in enumerate(first.astype(int)):
            rows = sum(
                tap[k] / 6 * projection[start + j :][: len(offsets)] for j, tap in enumerate(taps)
            )
            masses = (grid.mixes[k] @ grid.shapes).reshape(-1, len(offsets))
            kernel[k] = (masses @ rows).reshape(kernel.shape[1:])
        numerators = kernel.reshape(-1, kernel.shape[-1]).T
        kernel = np.hstack([numerators, grid.integrated(numerators) / grid.totals])
        ln_r = sightline_radii(grid.direction, rule, self._sun)
        return Integrals(ln_r, kernel, grid.weights, rule.gather)
