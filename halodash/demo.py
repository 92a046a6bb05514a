"""The demo: a synthetic survey like HSC-SSP's, with the halo that Suzuki et al. find in it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from halodash.arrays import Floats
from halodash.density.model import Model
from halodash.mocks import Halo, synthetic_table
from halodash.selection.window import Window
from halodash.sky.field import Field
from halodash.sky.frames import Positions, Sun, modulus_of, wrap
from halodash.sky.shapes import Box

NAME = "demo"
FIELDS = {
    "North": Field.of(Box((200, 250), (42.0, 44.7))),
    "Spring": Field.of(Box((128, 226), (-2.0, 4.8))),
    "Fall": Field.of(Box((330, 40), (-1.0, 3.0))) + Box((29, 40), (-7.0, -1.0)),
}
FIDUCIAL = Window(15.6, 18.5)
HALO = {"alpha_in": 3.28, "alpha_out": 4.76, "r_break": 17.4}  # Suzuki's Table 1

_DEPTH = Window.from_kpc(6, 100)
_DENSITY_AT_BREAK = 192.0  # stars per kpc^3, which puts 20,000 in North's fiducial window
_SEED = 2604


@dataclass(frozen=True)
class Structure:
    """A Gaussian clump, or a stream when `ra`, `dec` and `distance` each give two ends.

    `width` is in degrees, along RA then Dec, and `depth` is in magnitudes. `n_stars` counts the
    stars outside the survey too.
    """

    name: str
    ra: tuple[float, ...]
    dec: tuple[float, ...]
    distance: tuple[float, ...]
    width: tuple[float, float]
    depth: float
    n_stars: int

    def draw(self, random: np.random.Generator) -> Floats:
        """RA, Dec and true modulus, shape (3, n)."""
        along = random.random(self.n_stars)
        ends = [(values[0], values[-1]) for values in (self.ra, self.dec, self.distance)]
        ra, dec, distance = (np.interp(along, (0, 1), pair) for pair in ends)
        scatter = random.normal(0, (*self.width, self.depth), (self.n_stars, 3)).T
        return np.array([ra, dec, modulus_of(distance)]) + scatter


# Places from Suzuki's section 3.1, which misprints Sextans's RA. Sizes and strengths are ours.
STRUCTURES = (
    Structure("Sagittarius stream (leading)", (192, 228), (9, -4), (42, 56), (3, 4), 0.15, 60_000),
    Structure("Sagittarius stream (trailing)", (14, 42), (-7, 5), (23, 31), (3, 4), 0.15, 42_000),
    Structure("Virgo overdensity", (186,), (1,), (15,), (17, 9), 0.35, 90_000),
    Structure("Monoceros ring", (129,), (1,), (13,), (3.5, 12), 0.3, 36_000),
    Structure("Hercules-Aquila cloud", (332,), (0,), (15,), (8, 9), 0.35, 70_000),
    Structure("Pisces overdensity", (347,), (0,), (72,), (8, 5), 0.35, 9_000),
    Structure("Palca stream", (13, 17), (6, -6), (40,), (1.2, 1.2), 0.08, 4_500),
    Structure("Boötes overdensity", (218,), (43,), (60,), (10, 5), 0.15, 600),
    Structure("Sextans", (153.26,), (-1.61,), (86,), (0.3, 0.24), 0.01, 2_000),
    Structure("Sextans II", (156.425,), (-0.6,), (126,), (0.06, 0.05), 0.01, 500),
    Structure("Palomar 3", (151.375,), (0.075,), (92,), (0.015, 0.015), 0.0, 500),
)


def demo_table() -> Table:
    """The same stars on every call."""
    random = np.random.default_rng(_SEED)
    model = Model.named("broken")
    parts = []
    for box in (shape.bounds() for field in FIELDS.values() for shape in field.added):
        halo = Halo(model, model.vector(HALO), box, _DEPTH, 0.45, Sun())
        trials = random.poisson(_DENSITY_AT_BREAK * halo.trials_per_unit_density)
        positions, mu_true, _ = halo.draw(trials, random)
        parts.append(np.array([positions.lon, positions.lat, mu_true]))
    parts += [structure.draw(random) for structure in STRUCTURES]

    ra, dec, mu_true = np.hstack(parts)
    positions = Positions(wrap(ra), dec)
    sigma_mu = random.uniform(0.36, 0.50, len(ra))  # about 20% in distance
    mu = random.normal(mu_true, sigma_mu)
    surveyed = np.any([field.contains(positions) for field in FIELDS.values()], axis=0)
    seen = surveyed & _DEPTH.contains(mu)
    return synthetic_table(*np.array([positions.lon, dec, mu, sigma_mu, mu_true])[:, seen])
