"""Speed up a sum with thousands of columns, without trusting the shortcut where it may fail."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from halodash.arrays import Floats
from halodash.density.forward import Integrals
from halodash.density.model import Model
from halodash.inference.parameters import Parameter

CHECKS = 24  # parameter vectors at which an approximation is judged
_RANKS = (80, 160, 320)
_TRUSTED = 0.3  # in ln L, the widest disagreement between ranks at which a value stands
_IRRELEVANT = 15.0  # in ln L below the posterior's top


@dataclass(frozen=True, eq=False)
class Thinned:
    """`thin` in place of `full`, except where it is doubtful and might matter.

    Away from where it was trained, a thinned sum can rise into false maxima. So a value is worked
    out in full if the ranks disagree on it, or if it passes `top`, the best known to be true.
    """

    thin: Integrals
    full: Integrals
    top: float

    def __call__(self, model: Model, theta: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            sums = self.thin(model, theta)
            ln_l, doubt = sums[:, 0], np.ptp(sums, axis=1)
            matters = ln_l + 3 * doubt > self.top - _IRRELEVANT
            redo = ((doubt > _TRUSTED) & matters) | (ln_l > self.top + _TRUSTED)
        if redo.any():
            ln_l[redo] = self.full(model, theta[redo])
        return ln_l


def thinned(
    full: Integrals, model: Model, parameters: Sequence[Parameter], theta: Floats, tolerance: float
) -> Integrals | Thinned:
    """A faster form of the whole ln L `full`, if one is as good across the posterior `theta`."""
    random, checks = np.random.default_rng(0), theta[:CHECKS]
    low, high = np.array([(p.low, p.high) for p in parameters]).T
    ln_l = full(model, checks)
    for rank in _RANKS:
        if full.kernel.shape[1] < 2.5 * rank:
            break
        jitter = random.standard_t(3, (3 * rank, len(low))) * (theta.std(0) + (high - low) / 200)
        thin = full.thinned(model, (random.choice(theta, 3 * rank) + jitter).clip(low, high), rank)
        if thin and np.abs(thin(model, checks)[:, 0] - ln_l).max() < tolerance:
            return Thinned(thin, full, float(ln_l.max()))
    return full
