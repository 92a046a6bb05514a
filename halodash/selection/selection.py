"""A selection picks the stars, and is also the likelihood's selection function."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from halodash.arrays import Floats, Indices, Mask
from halodash.catalog.catalog import Catalog
from halodash.errors import HalodashError
from halodash.photometry.tracers import Turnoff, TurnoffCatalog
from halodash.selection.depth import Depth, thinned
from halodash.selection.trimming import UNSEEN, Trimming
from halodash.selection.window import Window
from halodash.sky.field import Field
from halodash.sky.frames import Positions, modulus_of

Errors = Literal["full", "gaussian"]

__all__ = ["Depth", "Errors", "Sample", "Selection", "TurnoffLight"]

_DISC_KPC, _DISC_DEGREES = 5, 10
_DISC_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class TurnoffLight:
    """What each star's whole likelihood needs. `far` is the furthest modulus that it could have."""

    turnoff: Turnoff
    red: Floats
    colour: Floats
    error_offset: Floats
    far: Floats


@dataclass(frozen=True, eq=False)
class Sample:
    """The selected stars, and the window that really applies to them.

    `shorter_window` is set when the counts collapse inside `window`; it ends before they do.
    `notes` say what was done, and `warnings` what makes the result doubtful.
    Without `light`, errors are Gaussian in modulus.
    """

    catalog: str
    synthetic: bool
    where: str
    selection: Selection
    window: Window
    shorter_window: Window | None
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    positions: Positions = field(repr=False)
    mu: Floats = field(repr=False)
    sigma_mu: Floats = field(repr=False)
    light: TurnoffLight | None = field(repr=False)

    def __len__(self) -> int:
        return len(self.mu)

    @cached_property
    def directions(self) -> Floats:
        """Galactic unit vectors, shape (3, n)."""
        return self.positions.vectors("galactic")


@dataclass(frozen=True)
class Selection:
    """A field and a window. No window means every distance at which the stars are complete.

    With turn-off photometry, `errors` chooses each star's whole likelihood or Suzuki's Gaussian.
    `assume_complete` takes any collapse of the counts to be real.
    """

    field: Field = field(default_factory=Field)
    window: Window | None = None
    errors: Errors = "full"
    assume_complete: bool = False

    def __post_init__(self) -> None:
        if self.errors not in ("full", "gaussian"):
            raise HalodashError(f"Errors are full or gaussian, not '{self.errors}'.")

    def apply(self, catalog: Catalog, in_field: Indices | None = None) -> Sample:
        """Pick the stars to fit. `in_field` may pass `catalog.within(self.field)`, if known."""
        if catalog.sigma_mu is None:
            raise HalodashError(
                f"{catalog.name} has no distance errors: set one error in magnitudes for all its "
                "stars, or 0 if its distances are exact (on the command line, --sigma-mu)."
            )
        whole = (
            isinstance(catalog, TurnoffCatalog) and self.errors == "full" and not catalog.gaussian
        )
        stars = catalog.within(self.field) if in_field is None else in_field
        trimming = Trimming(catalog, stars, self.window, whole, self.assume_complete)
        trimming.to_stars()
        if not self.assume_complete:
            trimming.to_collapse()
        kept = trimming.kept()
        stars = stars[kept]
        self._require_no_obstacle(catalog, trimming.window, len(stars))

        depth, sigma_mu = catalog.derived(Depth.of), catalog.sigma_mu[stars]
        if depth.rounding:
            sigma_mu = np.sqrt(sigma_mu**2 + depth.rounding.variance(catalog.mu[stars]))
        light = None
        if whole and isinstance(catalog, TurnoffCatalog):
            light = _light(catalog, stars, trimming, kept)
        return Sample(
            catalog=catalog.name,
            synthetic=catalog.synthetic,
            where=catalog.where,
            selection=self,
            window=trimming.window,
            shorter_window=trimming.shorter,
            notes=(*trimming.notes, *_limit_notes(trimming), *_disc_notes(catalog, stars)),
            warnings=tuple(trimming.warnings),
            positions=catalog.positions[stars],
            mu=depth.mu[stars],
            sigma_mu=sigma_mu,
            light=light,
        )

    def _require_no_obstacle(self, catalog: Catalog, window: Window, n_stars: int) -> None:
        for obstacle in catalog.obstacles:
            n_lost = np.sum(window.contains(obstacle.mu) & self.field.contains(obstacle.positions))
            if n_lost > 0.1 * np.sqrt(n_stars):  # enough to move a slope by a fifth of its error
                raise HalodashError(
                    f"The cut '{obstacle.cut}' takes {n_lost:,} stars from this selection and the "
                    f"fit cannot allow for it, since {obstacle.why}: cut on one range of "
                    "magnitude or of distance instead."
                )


def _light(catalog: TurnoffCatalog, stars: Indices, trimming: Trimming, kept: Mask) -> TurnoffLight:
    red, blue = catalog.photometry.red[stars], catalog.photometry.blue[stars]
    reach = trimming.reach.far[kept] if trimming.reach else np.full(len(stars), np.inf)
    far = np.minimum(reach, trimming.window.far)
    return TurnoffLight(catalog.turnoff, red, blue - red, catalog.error_offset[stars], far)


def _limit_notes(trimming: Trimming) -> list[str]:
    if trimming.window.far - trimming.unlimited.far <= UNSEEN:
        return []
    return [
        f"The magnitude limit removes stars beyond {trimming.unlimited.kpc[1]:.0f} kpc, "
        "and the fit allows for that."
    ]


def _disc_notes(catalog: Catalog, stars: Indices) -> list[str]:
    some = thinned(stars, 2000)
    low = np.abs(catalog.positions[some].to("galactic").lat) < _DISC_DEGREES
    share = np.mean(low | (catalog.mu[some] < modulus_of(_DISC_KPC)))
    if share < _DISC_SHARE:
        return []
    return [
        f"About {share:.0%} of the stars lie within {_DISC_KPC} kpc of the Sun or "
        f"{_DISC_DEGREES}° of the Galactic plane, where the disc and bulge add stars that no halo "
        "model allows for."
    ]
