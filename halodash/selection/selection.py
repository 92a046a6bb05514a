"""A selection picks the stars, and is also the likelihood's selection function."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from halodash.arrays import Floats, Indices
from halodash.catalog.catalog import Catalog
from halodash.errors import HalodashError
from halodash.photometry.tracers import Turnoff, TurnoffCatalog
from halodash.selection.depth import Extent, find_collapse
from halodash.selection.limits import Reach
from halodash.selection.window import Window
from halodash.sky.field import Field
from halodash.sky.frames import Positions, distance_of

Errors = Literal["full", "gaussian"]

MIN_STARS = 30
_MAX_GAP = 0.25  # mag past a catalogue's last star that is its end, however sparse it is
_MIN_DEPTH = 0.05
_MIN_REACH = 0.3  # mag of the window that a star must have had open to it
_SOME_STARS = 200_000


@dataclass(frozen=True)
class Depth:
    """How far a whole catalogue reaches.

    `window` spans its stars, `unlimited` is the part that no magnitude limit or cut touches, and
    `collapse` is where its counts collapse within that, if they do.
    """

    extent: Extent
    window: Window
    unlimited: Window
    collapse: float | None

    @classmethod
    def of(cls, catalog: Catalog) -> Depth:
        extent = Extent.of(catalog.mu)
        window = Window(extent.nearest[0], max(extent.furthest[-1], extent.nearest[0] + 1e-6))
        some = np.arange(0, len(catalog), 1 + len(catalog) // _SOME_STARS)
        reach = Reach.of(catalog, some, window)
        near, far = reach.common if reach else window.mu
        unlimited = Window(near, far) if far - near > _MIN_DEPTH else window
        return cls(extent, window, unlimited, find_collapse(catalog.mu, unlimited))

    @property
    def complete(self) -> Window:
        """The distances at which the catalogue is complete."""
        near = self.unlimited.near
        return Window(near, self.collapse) if (self.collapse or near) > near else self.unlimited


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
    Without `light`, errors are Gaussian in modulus.
    """

    catalog: str
    synthetic: bool
    where: str
    selection: Selection
    window: Window
    shorter_window: Window | None
    notes: tuple[str, ...]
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
    """

    field: Field = field(default_factory=Field)
    window: Window | None = None
    errors: Errors = "full"

    def __post_init__(self) -> None:
        if self.errors not in ("full", "gaussian"):
            raise HalodashError(f"Errors are full or gaussian, not '{self.errors}'.")

    def apply(self, catalog: Catalog, in_field: Indices | None = None) -> Sample:
        """Pick the stars to fit. `in_field` may pass `catalog.within(self.field)`, if known."""
        if catalog.sigma_mu is None:
            raise HalodashError(
                f"{catalog.name} has no distance errors: give one in magnitudes for all its stars "
                "(--sigma-mu), or 0 if its distances are exact."
            )
        whole = (
            isinstance(catalog, TurnoffCatalog) and self.errors == "full" and not catalog.gaussian
        )
        depth = catalog.derived(Depth.of)
        stars = catalog.within(self.field) if in_field is None else in_field
        mu, notes = catalog.mu[stars], []
        asked = self.window or depth.unlimited
        _require_enough(mu[asked.contains(mu)])

        # A patch of sky can be shallower than the catalogue as a whole.
        window = Window(*Extent.of(mu).cut(Window(*depth.extent.cut(asked, _MAX_GAP))))
        cause = "the catalogue ends"
        unlimited = window
        if reach := Reach.of(catalog, stars, window):
            near, far = reach.common
            if far - near < _MIN_DEPTH:
                raise HalodashError(
                    "The cuts and magnitude limits leave no range of distance in this window over "
                    "which the stars are complete."
                )
            unlimited = Window(near, far)
            narrowed = Window(near, float(reach.far.max())) if whole else unlimited
            if not _alike(narrowed, window):
                cause = "the cuts and magnitude limits leave the stars complete"
            window = narrowed
        if self.window and not _alike(window, asked):
            notes.append(f"The window is cut back to where {cause}: {window}.")

        shorter = _before_collapse(window, [find_collapse(mu, unlimited), depth.collapse])
        if shorter and self.window is None:
            window, shorter = shorter, None
            notes.append(f"The window ends before the counts collapse: {window}.")

        inside = window.contains(mu)
        if reach:  # which depends on direction and colour alone, so this biases nothing
            needed = min(window.near + _MIN_REACH, unlimited.far) if whole else window.far
            inside &= (reach.near <= window.near) & (reach.far >= needed)
        stars, mu = stars[inside], mu[inside]
        _require_enough(mu)
        self._require_no_obstacle(catalog, window, len(mu))

        light = None
        if whole and isinstance(catalog, TurnoffCatalog):
            red, blue = catalog.photometry.red[stars], catalog.photometry.blue[stars]
            ends = (
                np.minimum(reach.far[inside], window.far) if reach else np.full(len(mu), window.far)
            )
            light = TurnoffLight(
                catalog.turnoff, red, blue - red, catalog.error_offset[stars], ends
            )
            if window.far - unlimited.far > 0.005:
                notes.append(
                    f"The magnitude limit removes stars beyond {unlimited.kpc[1]:.0f} kpc, "
                    "and the fit allows for that."
                )
        return Sample(
            catalog=catalog.name,
            synthetic=catalog.synthetic,
            where=catalog.where,
            selection=self,
            window=window,
            shorter_window=shorter,
            notes=tuple(notes),
            positions=catalog.positions[stars],
            mu=mu,
            sigma_mu=catalog.sigma_mu[stars],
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


def _alike(one: Window, other: Window) -> bool:
    return bool(np.allclose(one.mu, other.mu, rtol=0, atol=0.005))


def _before_collapse(window: Window, collapses: list[float | None]) -> Window | None:
    end = min((end for end in collapses if end is not None), default=np.inf)
    if end >= window.far:
        return None
    if end < window.near + _MIN_DEPTH:
        raise HalodashError(
            f"The whole window lies where the counts collapse, beyond {distance_of(end):.0f} kpc "
            f"(μ {end:.2f}): choose a nearer one."
        )
    return Window(window.near, end)


def _require_enough(mu: Floats) -> None:
    if len(mu) < MIN_STARS:
        raise HalodashError(
            f"Too few stars to fit: the selection holds {len(mu)} and at least {MIN_STARS} are "
            "needed. Widen the field or the window."
        )
    if np.ptp(mu) < _MIN_DEPTH:
        raise HalodashError(
            f"The selected stars span under {_MIN_DEPTH} mag in distance, too little for a slope."
        )
