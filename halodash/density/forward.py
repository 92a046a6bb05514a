"""The forward model: a halo seen from the Sun, through distance errors and a window."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.special import ndtr, wrightomega

from halodash.arrays import Floats
from halodash.density.model import Model
from halodash.density.nodes import MAX_ORDER, Axis
from halodash.selection.window import Window
from halodash.sky.frames import LN_DISTANCE_PER_MAG, Sun, distance_of, modulus_of

# The node count on each axis, then that of the quadrature.
Resolution = tuple[int, ...]

VOLUME_PER_MAG = 3 * LN_DISTANCE_PER_MAG  # d ln D^3 / d mu
_CACHED_VALUES = 40_000  # arrays of this size stay in the processor's cache


def volume(mu: Floats) -> Floats:
    """Volume per unit modulus and solid angle, (ln 10 / 5) D^3, in kpc^3 (Suzuki eq. 29)."""
    return LN_DISTANCE_PER_MAG * distance_of(mu) ** 3


def inclusion(window: Window, sigma: Floats, mu_true: Floats) -> Floats:
    """The chance that a star at `mu_true` is observed in the window (Suzuki eq. 39)."""
    sigma = np.maximum(sigma, 1e-12)
    # Mirrored about the window's middle, so that both tails are differences of small numbers.
    outside = np.abs(mu_true - (window.near + window.far) / 2) - (window.far - window.near) / 2
    beyond = outside + window.far - window.near
    return np.asarray(
        ndtr(-np.minimum(outside / sigma, 20)) - ndtr(-np.minimum(beyond / sigma, 21))
    )


def sightline_panels(
    window: Window, sigma: tuple[float, float], width: float, sun: Sun, closest_chord: float
) -> Floats:
    """Edges, in true modulus, of quadrature panels for errors in the range `sigma`.

    Panels are `width` wide about the window and twice that in the tails. They shrink towards
    the window's ends if those are sharp, and towards the Galactic centre if a sightline passes it.
    """

    def evenly(start: float, stop: float, step: float) -> Floats:
        return np.linspace(start, stop, 1 + int(np.ceil((stop - start) / step)))

    def graded(centre: float, scale: float) -> Floats:
        if scale >= width:
            return np.empty(0)
        steps = scale * 2 ** np.arange(np.log2(2 * width / scale)) if scale else np.empty(0)
        return np.concatenate([centre - steps, [centre], centre + steps])

    least, most = sigma
    # A steep halo scatters stars in from much nearer than the window, hence the longer near tail.
    first, last = window.near - 7 * most - 3 * most**2, window.far + 6 * most + most**2
    start, stop = window.near - 2 * most, window.far + 2 * most
    edges = np.concatenate(
        [
            evenly(first, start, 2 * width),
            evenly(start, stop, width),
            evenly(stop, last, 2 * width),
            *(graded(end, 3 * least) for end in window.mu),
            graded(float(modulus_of(sun.radius)), closest_chord / LN_DISTANCE_PER_MAG),
        ]
    )
    return np.unique(edges[(edges >= first) & (edges <= last)])


@dataclass(frozen=True, eq=False)
class Quadrature:
    """Integrates density times kernel over true modulus.

    A break needs many points (`mu_density`) where a kernel needs few (`mu_kernel`, with `weights`).
    `gather` projects one panel's density from the many onto the few; None when they are the same.
    """

    mu_density: Floats
    mu_kernel: Floats
    weights: Floats
    gather: Floats | None
    edges: Floats
    axis: Axis

    @classmethod
    def between(cls, edges: Floats, count: int) -> Quadrature:
        """At least `count` points of density between neighbouring `edges`."""
        fine = Axis.of(count)
        coarse = fine if count <= 2 * MAX_ORDER else Axis(1, MAX_ORDER)
        starts, widths = edges[:-1, None], np.diff(edges)[:, None]
        mu_density, mu_kernel = ((starts + widths * axis.nodes).ravel() for axis in (fine, coarse))
        gather = None
        if coarse is not fine:
            shares = fine.weights[:, None] / coarse.weights
            gather = coarse.interpolation(fine.nodes).toarray() * shares
        return cls(mu_density, mu_kernel, (widths * coarse.weights).ravel(), gather, edges, coarse)

    def projection(self, mu: Floats) -> Floats:
        """Turns a kernel's masses at evenly spaced `mu` into weights at `mu_kernel`.

        The density is interpolated between its points, so the kernel may be sharper than they are.
        """
        step, widths = mu[1] - mu[0], np.diff(self.edges)[:, None]
        fine = Axis(int(np.ceil(widths.max() / step)), 2)
        below, beyond = np.divmod((self.edges[:-1, None] + widths * fine.nodes - mu[0]) / step, 1)
        hats = np.zeros((*below.shape, len(mu)))
        for k, share in enumerate([1 - beyond, beyond]):
            heights = share * widths * fine.weights / step
            np.put_along_axis(hats, below.astype(int)[..., None] + k, heights[..., None], axis=2)
        return np.hstack(list(hats.mT @ self.axis.interpolation(fine.nodes).toarray()))


def direction_of(chord: Floats) -> Floats:
    """A sightline's coordinate: logarithmic near the centre, where density diverges."""
    return np.asarray(np.log(2 * chord) + 2 * chord)


def sightline_radii(direction: Floats, rule: Quadrature, sun: Sun) -> Floats:
    """ln r at the rule's points along each sightline."""
    return np.log(sun.radii(wrightomega(direction)[:, None] / 2, distance_of(rule.mu_density)))


@dataclass(frozen=True, eq=False)
class Integrals:
    """A weighted sum of logarithms of integrals along sightlines.

    `ln_r` (sightlines, points) is where the density is needed, each column of `kernel` is one
    integral's weights, and `weights` (sightlines, columns) sums the logarithms. `gather` is that
    of the `Quadrature`. A third axis of `weights` gives several sums at once.
    """

    ln_r: Floats
    kernel: Floats
    weights: Floats
    gather: Floats | None = None

    @property
    def cost(self) -> float:
        """Roughly the nanoseconds for one parameter vector."""
        return 3 * self.ln_r.size + self.weights.size * (2 + len(self.kernel) / 20)

    def __call__(self, model: Model, theta: Floats) -> Floats:
        total = np.empty((len(theta), *self.weights.shape[2:]))
        weights = self.weights.reshape(-1, *self.weights.shape[2:])
        batch = max(_CACHED_VALUES // self.ln_r.size, 1)
        with np.errstate(all="ignore"):  # an overflow gives NaN, which the posterior rejects
            for first in range(0, len(theta), batch):
                integrals = self._densities(model, theta[first : first + batch]) @ self.kernel
                logarithms = np.log(integrals, out=integrals).reshape(-1, len(weights))
                total[first : first + batch] = logarithms @ weights
        return total

    def _densities(self, model: Model, theta: Floats) -> Floats:
        """A row at the kernel's points for each parameter vector and sightline."""
        density = model.density(theta, self.ln_r)
        if self.gather is not None:
            density = density.reshape(-1, len(self.gather)) @ self.gather
        return density.reshape(-1, len(self.kernel))

    def thinned(self, model: Model, training: Floats, rank: int) -> Integrals | None:
        """The same sum from `rank` columns, near the parameter vectors of `training`.

        Across halos the columns' logarithms vary in few independent ways, so a few columns give
        all the others linearly: an interpolative decomposition. Two more sums follow the first,
        from fewer columns; where they disagree with it, none of the three is to be trusted.
        """
        n_sightlines = len(self.ln_r)
        rows = np.arange(len(training)) * n_sightlines + np.arange(len(training)) % n_sightlines
        with np.errstate(all="ignore"):
            logarithms = np.log(self._densities(model, training)[rows] @ self.kernel)
        logarithms = logarithms[np.isfinite(logarithms).all(axis=1)]
        if len(logarithms) < rank:
            return None
        triangle, order = qr(logarithms, mode="r", pivoting=True, check_finite=False)
        diagonal = np.abs(np.diag(triangle))
        rank = min(rank, int(np.count_nonzero(diagonal > 1e-11 * diagonal[0])))
        projected = triangle[:rank] @ self.weights.T[order]
        weights = np.zeros((n_sightlines, rank, 3))
        for k, n in enumerate(np.ceil(rank * np.array([1, 0.9, 0.8])).astype(int)):
            weights[:, :n, k] = solve_triangular(triangle[:n, :n], projected[:n]).T
        return replace(self, kernel=self.kernel[:, order[:rank]], weights=weights)
