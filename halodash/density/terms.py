"""The parts of ln L, each a sum over one group of stars that is computed on nodes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from halodash.arrays import Floats, Mask
from halodash.density.forward import (
    VOLUME_PER_MAG,
    Integrals,
    Quadrature,
    Resolution,
    direction_of,
    inclusion,
    sightline_panels,
    sightline_radii,
    volume,
)
from halodash.density.nodes import NodeWeights
from halodash.density.whole import WholeLikelihoods
from halodash.photometry.errors import gaussian
from halodash.selection.selection import Sample
from halodash.selection.window import Window
from halodash.sky.frames import Sun, distance_of, modulus_of

_SHARP = 0.04  # mag; below it, a grid of shared sightlines would need too many nodes
_BAND_RATIO = 2.5  # the widest range of errors that shares one grid
_FEW = 1000  # sharp stars that are cheaper one by one


class Term(Protocol):
    """An `anchored` term needs only its variation across the posterior to be resolved; its level
    is then taken once from twice the resolution."""

    start: Resolution
    constant: float
    anchored: bool

    def at(self, resolution: Resolution) -> Integrals: ...


@dataclass(frozen=True, eq=False)
class Stars:
    """All that a spherical halo's likelihood needs of each star."""

    chord: Floats
    mu: Floats
    sigma: Floats

    def __getitem__(self, chosen: Mask) -> Stars:
        return (
            self if chosen.all() else Stars(self.chord[chosen], self.mu[chosen], self.sigma[chosen])
        )


@dataclass(frozen=True, eq=False)
class Terms:
    """A sample made ready for any model. `radii` is the range that its stars probe, in kpc."""

    parts: list[Term]
    n_stars: int
    radii: tuple[float, float]

    @classmethod
    def of(cls, sample: Sample, sun: Sun) -> Terms:
        stars = Stars(sun.chords(sample.directions), sample.mu, sample.sigma_mu)
        r = sun.radii(stars.chord, distance_of(stars.mu))
        if sample.light:
            parts: list[Term] = [WholeLikelihoods(stars.chord, sample.light, sample.window, sun)]
        else:
            parts = _split(stars, sample.window, sun)
        return cls(parts, len(sample), (float(r.min()), float(r.max())))


def _split(stars: Stars, window: Window, sun: Sun) -> list[Term]:
    """Split the stars by error, since the resolution that they need goes with it."""
    terms: list[Term] = []
    sharp = stars.sigma < _SHARP
    if sharp.any():
        group = stars[sharp]
        terms += [SharpStars(group, sun), Sightlines(group, window, sun, numerators=False)]
    if not sharp.all():
        blurred = stars[~sharp]
        level = np.log(blurred.sigma / blurred.sigma.min()) / np.log(_BAND_RATIO)
        band = (level * np.ceil(level.max()) / (level.max() + 1e-9)).astype(int)
        for k in np.flatnonzero(np.bincount(band)):
            terms.append(Sightlines(blurred[band == k], window, sun))
    return terms


class Sightlines:
    """Sum of ln N_i - ln Lambda_i (Suzuki eqs. 35-37) on nodes in direction, modulus and error.

    Both integrals use the same points, so that their quadrature errors largely cancel.
    """

    constant = 0.0
    anchored = False

    def __init__(self, stars: Stars, window: Window, sun: Sun, numerators: bool = True) -> None:
        self._window, self._sun, self._numerators = window, sun, numerators
        self._nodes = NodeWeights([direction_of(stars.chord), stars.mu * numerators, stars.sigma])

        least, most = float(stars.sigma.min()), float(stars.sigma.max())
        width = float(np.clip(2 * least, 0.15, 1.0))
        smallest = max(least, most / 100)
        self._edges = sightline_panels(window, (smallest, most), width, sun, stars.chord.min())
        across, depth, spread = self._nodes.spans
        scale = max(least, 0.1) + 0.1
        self.start: Resolution = (
            2 + int(0.7 * across / scale),
            4 + int(1.2 * depth / scale) if numerators else 1,
            2 + int(4 * spread / most) if spread else 1,
            8,
        )

    def at(self, resolution: Resolution) -> Integrals:
        nodes = self._nodes.at(resolution[:-1], self.start[:-1])
        direction, mu, sigma = nodes.axes
        rule = Quadrature.between(self._edges, resolution[-1])
        ln_r = sightline_radii(direction, rule, self._sun)

        mu_true = rule.mu_kernel
        kernels = [inclusion(self._window, sigma, mu_true[:, None])]
        weights = [-nodes.weights.sum(axis=1)]
        if self._numerators:
            kernel = gaussian(mu[:, None], sigma, mu_true[:, None, None])
            kernels.append(kernel.reshape(len(mu_true), -1))
            weights.append(nodes.weights.reshape(len(direction), -1))
        shells = (rule.weights * volume(mu_true))[:, None]
        return Integrals(ln_r, np.hstack(kernels) * shells, np.hstack(weights), rule.gather)


class SharpStars:
    """Sum of ln N_i for stars with small errors, each integrated over its own short range.

    Many stars are gathered on nodes in polar coordinates about the Galactic centre, where a break
    runs along one axis and so needs fine nodes on that axis alone.
    """

    anchored = False

    def __init__(self, stars: Stars, sun: Sun) -> None:
        self._stars, self._sun = stars, sun
        # D^3 times a Gaussian in modulus is a shifted Gaussian times this factor.
        ln_factors = np.log(volume(stars.mu)) + (VOLUME_PER_MAG * stars.sigma) ** 2 / 2
        self.constant = float(ln_factors.sum())

        distance = distance_of(stars.mu)
        r = sun.radii(stars.chord, distance)
        # 2 sin(phi / 2), where phi is the angle at the centre between the star and the Sun.
        opening = np.sqrt(np.maximum(distance**2 - (r - sun.radius) ** 2, 0) / (r * sun.radius))
        self._exact = not stars.sigma.any()
        self._nodes = NodeWeights([np.log(r), opening * (not self._exact), stars.sigma])
        across = 1 if self._exact else 3
        self.start: Resolution = (96, across, across, 1 if self._exact else 11)

    def at(self, resolution: Resolution) -> Integrals:
        sun, stars = self._sun, self._stars
        nodes = self._nodes.at(resolution[:-1], self.start[:-1])
        if len(stars.mu) <= max(int(np.count_nonzero(nodes.weights)), _FEW):
            weights: Floats = np.ones(len(stars.mu))
        else:
            used = np.nonzero(nodes.weights)
            weights = nodes.weights[used]
            ln_r, opening, sigma = (axis[k] for axis, k in zip(nodes.axes, used, strict=True))
            r = np.exp(ln_r)
            distance = sun.radii(opening, r)  # the same triangle, from its other corner
            squared = np.maximum(r**2 - (distance - sun.radius) ** 2, 0) / (distance * sun.radius)
            stars = Stars(np.sqrt(squared), modulus_of(distance), sigma)

        z = np.zeros(1) if self._exact else np.linspace(-5.5, 5.5, resolution[-1])
        kernel = np.exp(-(z[:, None] ** 2) / 2)
        sigma = stars.sigma[:, None]
        mu_true = stars.mu[:, None] + sigma * (z + VOLUME_PER_MAG * sigma)
        ln_r = np.log(sun.radii(stars.chord[:, None], distance_of(mu_true)))
        return Integrals(ln_r, kernel / kernel.sum(), weights[:, None])
