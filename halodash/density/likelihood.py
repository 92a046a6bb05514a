"""Suzuki's forward-modelled likelihood, at a cost that does not grow with the number of stars."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from halodash.arrays import Floats
from halodash.density.forward import Integrals
from halodash.density.model import Model
from halodash.density.terms import Resolution, Stars, Term, terms_for
from halodash.selection.selection import Sample
from halodash.sky.frames import Sun, distance_of

_TOLERANCE = 0.006  # in ln L, for each axis of the resolution
_MAX_COST = 5e6  # nanoseconds a call, beyond which refinement stops and the error is reported


class DensityLikelihood:
    """ln L of a model given a sample (Suzuki eqs. 33-39), per unit observed modulus.

    It is conditional on each star's direction and error. It starts at a resolution that suits an
    optimiser; `refined` gives one that is accurate.
    """

    def __init__(self, model: Model, sample: Sample, sun: Sun | None = None) -> None:
        sun = sun or Sun()
        stars = Stars(sun.chords(sample.directions), sample.mu, sample.sigma_mu)
        radii = sun.radii(stars.chord, distance_of(stars.mu))
        self.model, self.name, self.n_stars = model, model.name, len(sample)
        self.parameters = tuple(
            replace(p, low=max(p.low, float(radii.min())), high=min(p.high, float(radii.max())))
            if p.unit == "kpc"
            else p
            for p in model.parameters
        )
        self._terms = terms_for(stars, sample.window, sun)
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

    def _enough(self, term: Term, counts: Resolution, theta: Floats, tolerance: float) -> Resolution:
        """Add nodes along each axis until doubling them changes ln L by under `tolerance`."""
        while True:
            term.at(_doubled(counts))  # one pass over the stars serves every trial below
            present = term.at(counts)
            ln_l = present(self.model, theta)
            wanted = list(counts)
            for axis, doubled in enumerate(_doubled(counts)):
                if doubled > counts[axis]:
                    trial = term.at((*counts[:axis], doubled, *counts[axis + 1 :]))
                    change = np.abs(trial(self.model, theta) - ln_l).max()
                    if change > tolerance:
                        growth = 2 if change > 6 * tolerance else 1.4
                        wanted[axis] = int(np.ceil(growth * counts[axis]))
            if tuple(wanted) == counts or present.cost > _MAX_COST:
                return counts
            counts = tuple(wanted)


def _doubled(counts: Resolution) -> Resolution:
    """Twice the nodes, except on an axis that a single node describes exactly."""
    return tuple(2 * count if count > 1 else 1 for count in counts)
