"""Named parameters, their priors, and what a likelihood must offer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from halodash.arrays import Floats


@dataclass(frozen=True)
class Parameter:
    """A parameter with a uniform prior from `low` to `high`.

    `scan` marks one in which the likelihood has kinks or several maxima, such as a break radius:
    the optimiser searches its whole range instead of climbing from `start`.
    """

    name: str
    symbol: str
    subscript: str
    low: float
    high: float
    start: float
    unit: str = ""
    scan: bool = False


class Likelihood(Protocol):
    """ln L for many parameter vectors at once, computed at some numerical resolution."""

    @property
    def name(self) -> str: ...

    @property
    def parameters(self) -> tuple[Parameter, ...]: ...

    @property
    def n_stars(self) -> int: ...

    def __call__(self, theta: Floats) -> Floats:
        """ln L, shape (k,), of parameter vectors of shape (k, p)."""

    def error(self, theta: Floats) -> float:
        """The largest change of ln L across `theta` when the resolution is doubled."""

    def refined(self, theta: Floats) -> Self:
        """This likelihood, fine enough for the posterior that `theta` spans."""


class Posterior:
    """A likelihood over the unit cube that its priors span, where the algorithms work."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        low, high, start = np.array([(p.low, p.high, p.start) for p in likelihood.parameters]).T
        self._low: Floats = low
        self._span: Floats = high - low
        self.start: Floats = np.clip((start - low) / self._span, 0, 1)
        self.scanned = np.array([p.scan for p in likelihood.parameters])

    def values(self, points: Floats) -> Floats:
        """Parameter vectors at points of the cube."""
        return self._low + points * self._span

    def __call__(self, points: Floats) -> Floats:
        """ln L at points of shape (..., p); minus infinity outside the cube."""
        inside = ((points >= 0) & (points <= 1)).all(axis=-1)
        ln_l = np.full(inside.shape, -np.inf)
        if inside.any():
            ln_l[inside] = self.likelihood(self.values(points[inside]))
        return np.where(np.isfinite(ln_l), ln_l, -np.inf)
