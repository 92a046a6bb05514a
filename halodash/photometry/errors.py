"""Gaussian errors, and how a survey's colour errors grow with magnitude."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from halodash.arrays import Floats, spaced

_FLOOR = 0.005  # mag; isochrones are no better than this
_WIDEST_RATIO = 3.0
_SOME_STARS = 100_000


def gaussian(mu_observed: Floats, sigma: Floats, mu_true: Floats) -> Floats:
    """The error kernel (Suzuki eq. 27). The arguments broadcast."""
    squared = ((mu_observed - mu_true) / sigma) ** 2
    # Denormal numbers would slow the matrix product a hundredfold.
    return np.asarray(np.exp(-np.minimum(squared, 400) / 2) / (np.sqrt(2 * np.pi) * sigma))


@dataclass(frozen=True)
class ErrorCurve:
    """The typical variance of a colour: a floor, plus the star's own and the sky's photon noise.

    With x = 10^(0.4 (red - pivot)), that is `terms` . (1, x, x^2). The red band holds `red_share`
    of it. A star's `offset` is the logarithm of its own error over the typical one.
    """

    pivot: float
    terms: tuple[float, float, float]
    red_share: float

    @classmethod
    def of(cls, red: Floats, blue_error: Floats, red_error: Floats) -> ErrorCurve:
        some = np.arange(len(red))[spaced(len(red), _SOME_STARS)]
        groups = np.array_split(some[np.argsort(red[some])], min(30, len(some)))
        variance = np.maximum(blue_error**2 + red_error**2, _FLOOR**2)
        magnitudes, typical = (np.array([np.median(x[g]) for g in groups]) for x in (red, variance))
        powers = 10 ** (0.4 * np.outer(magnitudes - magnitudes[-1], np.arange(3)))
        terms, _ = nnls(powers / typical[:, None], np.ones(len(groups)))
        share = (red_error[some] ** 2).sum() / variance[some].sum()
        floor, star, sky = terms.tolist()
        return cls(float(magnitudes[-1]), (max(floor, _FLOOR**2), star, sky), float(share))

    def colour_error(self, red: Floats, offset: Floats | float = 0.0) -> Floats:
        x = np.exp(0.4 * np.log(10) * np.minimum(red - self.pivot, 3))
        floor, star, sky = self.terms
        return np.asarray(np.sqrt(floor + x * (star + sky * x)) * np.exp(offset))

    def errors(self, red: Floats, offset: Floats | float = 0.0) -> tuple[Floats, Floats]:
        """The errors in the blue and red bands."""
        error = self.colour_error(red, offset)
        return error * np.sqrt(1 - self.red_share), error * np.sqrt(self.red_share)

    def offset(self, red: Floats, blue_error: Floats, red_error: Floats) -> Floats:
        ratio = np.sqrt(blue_error**2 + red_error**2) / self.colour_error(red)
        return np.asarray(np.log(np.clip(ratio, 1 / _WIDEST_RATIO, _WIDEST_RATIO)))
