"""Suzuki's forward-modelled likelihood, at a cost that does not grow with the number of stars."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from halodash.arrays import Floats
from halodash.density.forward import Integrals, Resolution
from halodash.density.model import Model
from halodash.density.terms import Term, Terms
from halodash.density.thinning import CHECKS, Thinned, thinned

# In ln L, for each axis of the resolution. An anchored term has no error in its level to add.
_TOLERANCES = {False: 0.012, True: 0.016}
_MAX_COST = 5e6  # nanoseconds a call, beyond which refinement stops and the error is reported


class DensityLikelihood:
    """ln L of a model given a sample (Suzuki eqs. 33-39), per unit modulus or magnitude.

    It is conditional on each star's direction and error, and on its colour if that is used. It
    starts at a resolution that suits an optimiser; `refined` gives one that is accurate.
    """

    def __init__(self, model: Model, terms: Terms) -> None:
        self.model, self.name, self.n_stars = model, model.name, terms.n_stars
        inner, outer = terms.radii
        self.parameters = tuple(
            replace(p, low=max(p.low, inner), high=min(p.high, outer)) if p.unit == "kpc" else p
            for p in model.parameters
        )
        self._terms = terms.parts
        self._constant = sum(term.constant for term in self._terms)
        self.resolutions = [term.start for term in self._terms]
        self._integrals: list[Integrals | Thinned] = [term.at(term.start) for term in self._terms]
        self._anchor = 0.0

    def __call__(self, theta: Floats) -> Floats:
        parts = (part(self.model, theta) for part in self._integrals)
        return np.asarray(self._constant + self._anchor + sum(parts))

    def error(self, theta: Floats) -> float:
        theta = theta[:CHECKS]
        pairs = zip(self._terms, self.resolutions, strict=True)
        finer = sum(term.at(_doubled(counts))(self.model, theta) for term, counts in pairs)
        return float(np.abs(self._constant + finer - self(theta)).max())

    def refined(self, theta: Floats) -> Self:
        finer, checks = copy(self), theta[:CHECKS]
        finer.resolutions, finer._integrals, finer._anchor = [], [], 0.0
        for term, counts in zip(self._terms, self.resolutions, strict=True):
            tolerance = _TOLERANCES[term.anchored] / np.sqrt(len(self._terms))
            counts = self._enough(term, counts, checks, tolerance)
            full = term.at(counts)
            part: Integrals | Thinned = full
            if len(self._terms) == 1:
                part = thinned(full, self.model, self.parameters, theta, tolerance / 3)
            if term.anchored:
                exact = term.at(_doubled(counts))(self.model, checks)
                finer._anchor += float(np.mean(exact - part(self.model, checks)))
            finer.resolutions.append(counts)
            finer._integrals.append(part)
        return finer

    def _enough(
        self, term: Term, counts: Resolution, theta: Floats, tolerance: float
    ) -> Resolution:
        """Add nodes along each axis until doubling them changes ln L by under `tolerance`."""
        # The sharpest axes go first, since their noise would pass for a lack of nodes on others.
        quadrature = len(counts) - 1
        for axis in quadrature, 1, 0, *range(2, quadrature):
            while counts[axis] > 1 and (present := term.at(counts)).cost < _MAX_COST:
                trial = term.at((*counts[:axis], 2 * counts[axis], *counts[axis + 1 :]))
                change = trial(self.model, theta) - present(self.model, theta)
                excess = np.abs(change - change.mean() * term.anchored).max() / tolerance
                if not excess > 1:
                    break
                grown = int(np.ceil(counts[axis] * np.clip(excess**0.4, 1.25, 2)))
                counts = (*counts[:axis], grown, *counts[axis + 1 :])
        return counts


def _doubled(counts: Resolution) -> Resolution:
    """Twice the nodes, except on an axis that a single node describes exactly."""
    return tuple(2 * count if count > 1 else 1 for count in counts)
