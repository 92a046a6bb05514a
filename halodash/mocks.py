"""Synthetic catalogues drawn from a density model, through distance errors and a selection."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import product

import astropy.units as u
import numpy as np
from astropy.table import Table
from scipy.special import ndtr, ndtri

from halodash.arrays import Floats
from halodash.catalog.catalog import SYNTHETIC
from halodash.catalog.columns import MAX_SIGMA_MU, MU_LIMITS
from halodash.density.forward import inclusion, volume
from halodash.density.model import Model
from halodash.errors import HalodashError
from halodash.selection.window import Window
from halodash.sky.field import Field
from halodash.sky.frames import Positions, Sun, distance_of
from halodash.sky.shapes import Circle

MAX_STARS = 50_000_000
# A power law steeper than 3 holds infinitely many stars at the centre.
CENTRE = Circle(0, 0, 3, "galactic")
_CELL_DEGREES, _CELL_MAG = 3.0, 0.1
_BATCH = 1_000_000
_MAX_TRIALS = 500_000_000


class Halo:
    """A model's true stars in the box about a field, by rejection under a stepped envelope."""

    def __init__(
        self, model: Model, theta: Floats, field: Field, window: Window, sigma: float, sun: Sun
    ) -> None:
        """Covers every true modulus that errors up to `sigma` can bring into `window`."""
        box = field.bounds(field.added[0].frame)
        # Nearer the centre than the field comes, the cusp would only use up trials.
        probes = box.at(*(x.ravel() for x in np.mgrid[0:1:361j, 0:1:181j]))
        chords = sun.chords(probes[field.contains(probes)].vectors("galactic"))
        closest = chords.min() - np.radians(2) if len(chords) and len(field.added) == 1 else 0
        self._closest = max(closest, np.radians(CENTRE.radius) / 2)
        self._model, self._theta, self._box, self._sun = model, theta, box, sun
        self._near, self._far = window.near - 7 * sigma, window.far + 6 * sigma
        extents = np.ptp(box.lon), np.ptp(box.lat), self._far - self._near
        self._shape = np.ceil(np.divide(extents, [_CELL_DEGREES] * 2 + [_CELL_MAG])).astype(int)

        corners = np.meshgrid(*(np.linspace(0, 1, n + 1) for n in self._shape), indexing="ij")
        heights = self._intensity(np.reshape(corners, (3, -1)))[2].reshape(self._shape + 1)
        sides = product([slice(None, -1), slice(1, None)], repeat=3)
        self._envelope = 1.1 * np.max([heights[side] for side in sides], axis=0).ravel()

    def _intensity(self, cube: Floats) -> tuple[Positions, Floats, Floats]:
        """Positions, moduli and stars per unit modulus and solid angle (Suzuki eq. 29)."""
        positions = self._box.at(cube[0], cube[1])
        mu = self._near + cube[2] * (self._far - self._near)
        chords = self._sun.chords(positions.vectors("galactic"))
        r = self._sun.radii(np.maximum(chords, self._closest), distance_of(mu))
        return positions, mu, self._model.density(self._theta[None], np.log(r))[0] * volume(mu)

    @property
    def cell_moduli(self) -> Floats:
        """The near and far true modulus of each cell, shape (2, cells)."""
        edges = np.linspace(self._near, self._far, self._shape[2] + 1)
        return np.tile([edges[:-1], edges[1:]], self._shape[0] * self._shape[1])

    def draw(
        self, n_trials: int, random: np.random.Generator, share: Floats | None = None
    ) -> tuple[Positions, Floats, Floats]:
        """Positions and true moduli of the trials accepted, and the `share` of each one's cell.

        Only that share of a cell's stars is drawn, which spares those that would be thrown away.
        """
        share = np.ones(len(self._envelope)) if share is None else share
        while True:
            rates = self._envelope * share
            counts = random.multinomial(n_trials, rates / rates.sum())
            cells = random.permutation(np.repeat(np.arange(len(rates)), counts))
            corners = np.array(np.unravel_index(cells, tuple(self._shape)))
            cube = (corners + random.random((3, n_trials))) / self._shape[:, None]
            positions, mu, intensity = self._intensity(cube)
            if (intensity <= self._envelope[cells]).all():
                break
            # A peak lay between a cell's corners.
            np.maximum.at(
                self._envelope, cells, np.where(intensity > self._envelope[cells], 2 * intensity, 0)
            )
        kept = random.random(n_trials) * self._envelope[cells] < intensity
        return positions[kept].to("icrs"), mu[kept], share[cells[kept]]

    @property
    def trials_per_unit_density(self) -> float:
        """The trials that give the stars of the model's own density, per kpc^3."""
        solid_angle = self._box.area * np.radians(1) ** 2
        return float(self._envelope.mean() * solid_angle * (self._far - self._near))


def draw_mock(
    n_stars: int,
    model: Model,
    values: Mapping[str, float],
    field: Field,
    window: Window,
    sigma_mu: tuple[float, float],
    seed: int,
    sun: Sun,
) -> Table:
    """Exactly `n_stars` observed in the field and window, with errors uniform over `sigma_mu`."""
    least, most = sigma_mu
    if not 0 <= least <= most <= MAX_SIGMA_MU:
        raise HalodashError(f"Distance errors must be from 0 to {MAX_SIGMA_MU:g} mag.")
    if window.far <= MU_LIMITS[0] or window.near >= MU_LIMITS[1]:
        raise HalodashError("A mock's window must lie between 10 pc and 950 kpc.")
    window = Window(max(window.near, MU_LIMITS[0]), min(window.far, MU_LIMITS[1]))
    random = seeded(seed)
    halo = Halo(model, model.vector(values), field, window, most, sun)

    # No star in a cell outside the window is likelier to scatter in than this.
    near, far = halo.cell_moduli
    gap = np.maximum(np.maximum(window.near - far, near - window.far), 0)
    reach = np.where(gap > 0, ndtr(-gap / max(most, 1e-12)), 1.0)

    def draw(n_trials: int) -> tuple[Floats, Floats]:
        positions, mu_true, share = halo.draw(n_trials, random, reach)
        sigma = random.uniform(least, most, len(mu_true))
        seen = random.random(len(mu_true)) * share < inclusion(window, sigma, mu_true)
        seen &= (field - CENTRE).contains(positions)
        positions, mu_true, sigma = positions[seen], mu_true[seen], sigma[seen]

        # The error, given that it puts the star in the window. Mirrored into ndtr's precise tail.
        side = np.where(mu_true < np.mean(window.mu), -1, 1)
        ends = ndtr(side * (np.array(window.mu)[:, None] - mu_true) / np.maximum(sigma, 1e-12))
        z = side * ndtri(ends[0] + random.random(len(mu_true)) * (ends[1] - ends[0]))
        mu = np.clip(mu_true + sigma * z, *window.mu)
        return np.array([positions.lon, positions.lat, mu, sigma, mu_true]), np.ones(len(mu))

    names = "ra", "dec", "mu", "sigma_mu", "mu_true"
    return synthetic_table(names, gather(n_stars, draw))


def gather(n_stars: int, draw: Callable[[int], tuple[Floats, Floats]]) -> Floats:
    """Draw until `n_stars` count. `draw` gives columns of stars, and 1 for each that counts."""
    if not 1 <= n_stars <= MAX_STARS:
        raise HalodashError(f"A mock can have from 1 to {MAX_STARS:,} stars, not {n_stars:,}.")
    batches: list[Floats] = []
    n_drawn = n_tried = 0
    while n_drawn < n_stars:
        needed = 1.1 * (n_stars - n_drawn) * (n_tried + 2) / (n_drawn + 1)
        n_trials = int(np.clip(needed, 1000, _BATCH))
        stars, counted = draw(n_trials)
        batches.append(stars[:, : 1 + np.cumsum(counted).searchsorted(n_stars - n_drawn)])
        n_drawn, n_tried = n_drawn + int(counted.sum()), n_tried + n_trials
        if n_tried >= 2 * _BATCH and n_drawn < 1e-4 * n_tried:
            raise HalodashError("Almost no star falls in this field and window: widen them.")
        if n_tried * n_stars > _MAX_TRIALS * (n_drawn + 100):
            raise HalodashError("That mock needs too many stars outside its field or window.")
    return np.hstack(batches)


def seeded(seed: int) -> np.random.Generator:
    if seed < 0:
        raise HalodashError(f"The seed cannot be negative, as {seed} is.")
    return np.random.default_rng(seed)


def synthetic_table(names: Sequence[str], columns: Floats) -> Table:
    """A table of positions and magnitudes that is labelled synthetic wherever it goes."""
    units = {name: u.deg if name in ("ra", "dec") else u.mag for name in names}
    table = Table(list(columns), names=names, units=units, copy=False)
    table[SYNTHETIC] = np.ones(len(table), dtype=np.uint8)
    return table
