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
from halodash.photometry.distances import Estimator
from halodash.photometry.errors import gaussian

STEP = 0.02  # mag, in absolute magnitude and in true modulus
_COLOUR_STEP = 0.002


class TurnoffKernel:
    def __init__(self, estimator: Estimator, red_share: float, worst_error: float) -> None:
        """Keeps the part of the population that errors up to `worst_error` bring into the box."""
        self._red_share, stars = red_share, estimator.population
        reddest = max(estimator.colour_box[1], stars.colour.min()) + 5 * worst_error
        near = stars.colour <= reddest + 0.02
        colour, weight = stars.colour[near], stars.weight[near]
        sheared = stars.magnitude[near] + red_share * colour

        # Each point is shared among its four neighbouring cells, which keeps the means exact.
        self._first = float(sheared.min())
        row, down = np.divmod((colour - colour.min()) / _COLOUR_STEP, 1)
        column, across = np.divmod((sheared - self._first) / STEP, 1)
        shape = int(row.max()) + 2, int(column.max()) + 2
        cell = (row * shape[1] + column).astype(int)
        self._histogram = np.zeros(shape)
        for i, p in enumerate([1 - down, down]):
            for j, q in enumerate([1 - across, across]):
                np.add.at(self._histogram.ravel(), cell + i * shape[1] + j, weight * p * q)
        self._colours = colour.min() + _COLOUR_STEP * np.arange(shape[0])

        low, high = estimator.colour_box
        margin = 6 * STEP + 2 * min(worst_error, 0.3)
        self._last = red_share * high - self._first + margin
        self._n_offsets = shape[1] + int((red_share * (high - low) + 2 * margin) / STEP)

    @property
    def offsets(self) -> Floats:
        """The values of true modulus minus magnitude at which `shapes` are given, rising."""
        return self._last - STEP * np.arange(self._n_offsets)[::-1]

    def shapes(self, colour: Floats, error: Floats) -> tuple[Floats, Floats]:
        """The chance of each colour given its error, and the kernel's masses, which sum to 1."""
        share = self._red_share
        error = np.maximum(error, 1.5 * _COLOUR_STEP)
        profiles = gaussian(colour[:, None], error[:, None], self._colours) @ self._histogram
        origins = (share * colour - self._first - self.offsets[0]) / STEP
        # A Gaussian narrower than a step would be sampled unevenly, and ripple with colour.
        widths = np.sqrt(1 + share * (1 - share) * (error / STEP) ** 2)
        masses = _place(profiles, origins, widths, self._n_offsets)
        return profiles.sum(axis=1), masses / masses.sum(axis=1, keepdims=True)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _place(profiles: Floats, origins: Floats, widths: Floats, n: int) -> Floats:
    """Move bin j of each profile to `origin - j`, spread by a Gaussian of `width` bins."""
    placed = np.zeros((len(profiles), n))
    for star in range(len(profiles)):
        origin, width = origins[star], widths[star]
        for at in range(int(np.floor(origin - 6 * width)), int(np.ceil(origin + 6 * width)) + 1):
            tap = np.exp(-0.5 * ((at - origin) / width) ** 2) / (np.sqrt(2 * np.pi) * width)
            for j in range(max(at - n + 1, 0), min(at + 1, profiles.shape[1])):
                placed[star, at - j] += tap * profiles[star, j]
    return placed
