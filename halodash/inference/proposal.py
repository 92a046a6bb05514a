"""A mixture that resembles the posterior, for walkers to start from and jump by.

It is fitted by population Monte Carlo (Cappé et al. 2008). Its quality sets how fast the chain
mixes, never what the chain converges to.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from halodash.arrays import Floats
from halodash.inference.optimiser import Ridge
from halodash.inference.parameters import Posterior

_DEGREES_OF_FREEDOM = 5  # Student's t: heavy tails keep walkers from sticking in the outskirts
_COMPONENTS = 36
_PATCHES = 12
_DRAWS_PER_PARAMETER = 400
# A walker sticks where the mixture is thin beside the posterior. So the mixture is fitted to a
# slightly flattened posterior, with extra weight wherever it falls short.
_FLATTENING = 0.8
_EMPHASIS = 1.3

Random = np.random.RandomState


@dataclass(frozen=True)
class Mixture:
    """Student-t components in the unit cube: (c,) weights, (c, p) means, (c, p, p) scales."""

    weights: Floats
    means: Floats
    covariances: Floats

    @classmethod
    def along(cls, ridge: Ridge) -> Mixture:
        """Laplace's approximation at points of the ridge, spread over its mass."""
        mass = softmax(ridge.ln_l + np.linalg.slogdet(ridge.covariances)[1] / 2)
        order = np.argsort(ridge.points[:, -1])
        spread = np.cumsum(np.sqrt(mass[order]))  # flattened, so that minor modes are kept
        quantiles = (np.arange(_COMPONENTS) + 0.5) / _COMPONENTS
        chosen = np.unique(order[np.searchsorted(spread, quantiles * spread[-1])])
        weights = np.sqrt(mass[chosen])
        return cls(weights / weights.sum(), ridge.points[chosen], ridge.covariances[chosen])

    @cached_property
    def _roots(self) -> Floats:
        return np.linalg.cholesky(self.covariances)

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        return np.linalg.inv(self._roots).mT, self.weights / np.linalg.det(self._roots)

    def draw(self, n: int, random: Random) -> Floats:
        which = np.searchsorted(np.cumsum(self.weights)[:-1], random.rand(n))
        normal = self._roots[which] @ random.randn(n, self.means.shape[1], 1)
        stretch = np.sqrt(_DEGREES_OF_FREEDOM / random.chisquare(_DEGREES_OF_FREEDOM, (n, 1)))
        return np.asarray(self.means[which] + normal[..., 0] * stretch)

    def densities(self, points: Floats) -> Floats:
        """Each weighted component's density, shape (c, n), up to one constant."""
        inverse_roots, heights = self._whitening
        whitened = (points - self.means[:, None]) @ inverse_roots
        squares = np.einsum("cnp,cnp->cn", whitened, whitened)
        power = -(_DEGREES_OF_FREEDOM + points.shape[1]) / 2
        return np.asarray(heights[:, None] * (1 + squares / _DEGREES_OF_FREEDOM) ** power)

    def propose(self, current: Floats, random: Random) -> tuple[Floats, Floats]:
        """Fresh points and their Hastings factors, as `emcee.moves.MHMove` takes them."""
        fresh = self.draw(len(current), random)
        ln_q = np.log(self.densities(np.vstack([current, fresh])).sum(axis=0))
        return fresh, ln_q[: len(current)] - ln_q[len(current) :]

    def refitted(self, points: Floats, weights: Floats) -> Mixture:
        """One EM step towards weighted points. A component that few points inform moves little."""
        densities = self.densities(points)
        shares = densities / densities.sum(axis=0) * weights + 1e-150
        mass = shares.sum(axis=1)
        shares /= mass[:, None]
        informed = 1 / (shares**2).sum(axis=1)
        trust = (informed / (informed + 2 * points.shape[1]))[:, None]

        means = trust * (shares @ points) + (1 - trust) * self.means
        offsets = points - means[:, None]
        scatter = (offsets * shares[..., None]).mT @ offsets
        covariances = trust[..., None] * scatter + (1 - trust[..., None]) * self.covariances
        return Mixture(0.9 * mass / mass.sum() + 0.1 / len(mass), means, covariances)

    def patched(self, points: Floats, ln_l: Floats) -> Mixture:
        """With more components where a chain's `points` show the mixture to be thinnest."""
        points, first = np.unique(points, axis=0, return_index=True)
        densities = self.densities(points)
        thinnest = np.argsort(np.log(densities.sum(axis=0)) - ln_l[first])[:_PATCHES]
        nearest = densities[:, thinnest].argmax(axis=0)
        return Mixture(
            np.concatenate([0.85 * self.weights, np.full(len(thinnest), 0.15 / len(thinnest))]),
            np.concatenate([self.means, points[thinnest]]),
            np.concatenate([self.covariances, self.covariances[nearest]]),
        )


def adapt(
    posterior: Posterior, mixture: Mixture, n_walkers: int, random: Random
) -> tuple[Mixture, Floats]:
    """Fit `mixture` to the posterior, and draw distinct starting points from the posterior."""
    n_parameters = mixture.means.shape[1]
    n = _DRAWS_PER_PARAMETER * n_parameters
    for _ in range(2 + n_parameters):
        points = mixture.draw(n, random)
        ln_l, ln_q = posterior(points), np.log(mixture.densities(points).sum(axis=0))
        weights = softmax(_EMPHASIS * (_FLATTENING * ln_l - ln_q))
        weights = np.minimum(weights, 1 / np.sqrt(n))  # truncated as in Ionides 2008
        mixture = mixture.refitted(points, weights).refitted(points, weights)
    ranking = np.argsort(ln_q - ln_l - random.gumbel(size=n))  # sampling without replacement
    return mixture, points[ranking[:n_walkers]]
