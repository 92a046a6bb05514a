"""The error kernel of a turn-off star: p(colour, magnitude | true modulus), from the isochrones.

With s^2 the colour's variance and rho the red band's share of it, a star of true colour c and
absolute magnitude M is seen at colour C ~ N(c, s^2), and at a magnitude m for which

    mu ~ N(m + rho C - (M + rho c), rho (1 - rho) s^2).

So the kernel is a colour-weighted sum of the population's histogram in M + rho c, shifted and
slightly blurred.
"""

from __future__ import annotations

import numba
import numpy as np

from halodash.arrays import Floats
from halodash.density.forward import gaussian
from halodash.photometry.tracers import Turnoff

STEP = 0.03  # mag, in absolute magnitude and in true modulus
_COLOUR_STEP = 0.002
_SHARPEST = 0.6  # steps; a narrower Gaussian is not sampled evenly


class TurnoffKernel:
    def __init__(self, turnoff: Turnoff, worst_error: float) -> None:
        """Keeps the part of the population that errors up to `worst_error` bring into the box."""
        self._curve, stars = turnoff.curve, turnoff.estimator.population
        reddest = max(turnoff.estimator.colour_box[1], stars.colour.min()) + 6 * worst_error
        near = stars.colour <= reddest + 0.02
        colour, weight = stars.colour[near], stars.weight[near]
        sheared = stars.magnitude[near] + self._curve.red_share * colour
        self.depth = float(np.ptp(stars.magnitude[near]))

        # Each point is shared among its four neighbouring cells, which keeps the means exact.
        self._first = float(sheared.min())
        row, down = np.divmod((colour - colour.min()) / _COLOUR_STEP, 1)
        column, across = np.divmod((sheared - self._first) / STEP, 1)
        shape = int(row.max()) + 2, int(column.max()) + 2
        cell = (row * shape[1] + column).astype(int)
        self._histogram = sum(
            np.bincount(cell + i * shape[1] + j, weight * p * q, shape[0] * shape[1])
            for i, p in enumerate([1 - down, down])
            for j, q in enumerate([1 - across, across])
        ).reshape(shape)  # type: ignore[union-attr]
        self._colours = colour.min() + _COLOUR_STEP * np.arange(shape[0])

    def _matches(self, red: Floats, colour: Floats, offset: Floats) -> tuple[Floats, Floats]:
        error = np.maximum(self._curve.colour_error(red, offset), 1.5 * _COLOUR_STEP)
        return gaussian(colour[:, None], error[:, None], self._colours), error

    def totals(self, red: Floats, colour: Floats, offset: Floats) -> Floats:
        """The kernel's integral over true modulus: the chance of each colour."""
        return np.asarray(self._matches(red, colour, offset)[0] @ self._histogram.sum(axis=1))

    def masses(self, red: Floats, colour: Floats, offset: Floats, mu: Floats) -> Floats:
        """The kernel's mass at each of `mu`, which are `STEP` apart; shape (stars, len(mu))."""
        matches, error = self._matches(red, colour, offset)
        share = self._curve.red_share
        origins = (red + share * colour - self._first - mu[0]) / STEP
        widths = np.maximum(error * np.sqrt(share * (1 - share)) / STEP, _SHARPEST)
        return _place(matches @ self._histogram, origins, widths, len(mu))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _place(profiles: Floats, origins: Floats, widths: Floats, n: int) -> Floats:
    """Move bin j of each profile to `origin - j`, spread by a Gaussian of `width` bins."""
    placed = np.zeros((len(profiles), n))
    for star in range(len(profiles)):
        origin, width = origins[star], widths[star]
        for at in range(int(np.floor(origin - 5 * width)), int(np.ceil(origin + 5 * width)) + 1):
            tap = np.exp(-0.5 * ((at - origin) / width) ** 2) / (np.sqrt(2 * np.pi) * width)
            for j in range(max(at - n + 1, 0), min(at + 1, profiles.shape[1])):
                placed[star, at - j] += tap * profiles[star, j]
    return placed
