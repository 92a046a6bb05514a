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

_TOLERANCE = 0.012  # in ln L, for each axis of the resolution
_MAX_COST = 5e6  # nanoseconds a call, beyond which refinement stops and the error is reported


class DensityLikelihood:
    """ln L of a model given a sample (Suzuki eqs. 33-39), per unit modulus or magnitude.

    It is conditional on each star's direction and error. It starts at a resolution that suits an
    optimiser; `refined` gives one that is accurate.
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
        self._resolve([term.start for term in self._terms])

    def _resolve(self, resolutions: list[Resolution]) -> None:
        self.resolutions = resolutions
        self._integrals = self._at(resolutions)

    def _at(self, resolutions: list[Resolution]) -> list[Integrals]:
        return [term.at(counts) for term, counts in zip(self._terms, resolutions, strict=True)]

    def __call__(self, theta: Floats) -> Floats:
        return self._sum(self._integrals, theta)

    def _sum(self, parts: list[Integrals], theta: Floats) -> Floats:
        return np.asarray(self._constant + sum(part(self.model, theta) for part in parts))

    def error(self, theta: Floats) -> float:
        finer = self._at([_doubled(counts) for counts in self.resolutions])
        return float(np.abs(self._sum(finer, theta) - self(theta)).max())

    def refined(self, theta: Floats) -> Self:
        tolerance = _TOLERANCE / np.sqrt(len(self._terms))
        pairs = zip(self._terms, self.resolutions, strict=True)
        resolutions = [self._enough(term, counts, theta, tolerance) for term, counts in pairs]
        if resolutions == self.resolutions:
            return self
        finer = copy(self)
        finer._resolve(resolutions)
        return finer

    def _enough(
        self, term: Term, counts: Resolution, theta: Floats, tolerance: float
    ) -> Resolution:
        """Add nodes along each axis until doubling them changes ln L by under `tolerance`."""
        quadrature = len(counts) - 1
        while True:
            present = term.at(counts)
            if present.cost > _MAX_COST:
                return counts
            ln_l = present(self.model, theta)
            wanted = list(counts)
            for axis in reversed(range(len(counts))):
                trial = (*counts[:axis], _doubled(counts)[axis], *counts[axis + 1 :])
                if trial == counts:
                    continue
                excess = np.abs(term.at(trial)(self.model, theta) - ln_l).max() / tolerance
                if excess > 1:
                    wanted[axis] = int(np.ceil(counts[axis] * np.clip(excess**0.4, 1.25, 2)))
                    if axis == quadrature:  # its noise would pass for a lack of nodes
                        break
            if tuple(wanted) == counts:
                return counts
            counts = tuple(wanted)


def _doubled(counts: Resolution) -> Resolution:
    """Twice the nodes, except on an axis that a single node describes exactly."""
    return tuple(2 * count if count > 1 else 1 for count in counts)
