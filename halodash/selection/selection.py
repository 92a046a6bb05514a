"""A selection picks the stars, and is also the likelihood's selection function."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from halodash.arrays import Floats, Indices
from halodash.catalog.catalog import Catalog
from halodash.errors import HalodashError
from halodash.selection.depth import Extent, find_collapse
from halodash.selection.window import Window
from halodash.sky.field import Field
from halodash.sky.frames import Positions, distance_of

MIN_STARS = 30
_MAX_GAP = 0.25  # mag past a catalogue's last star that is its end, however sparse it is
_MIN_DEPTH = 0.05


@dataclass(frozen=True)
class Depth:
    """How far a whole catalogue reaches: its ends, and where its counts collapse, if they do."""

    extent: Extent
    window: Window
    collapse: float | None

    @property
    def complete(self) -> Window:
        """All of the catalogue's distances, short of any collapse."""
        return Window(self.window.near, self.collapse) if self.collapse else self.window

    @classmethod
    def of(cls, catalog: Catalog) -> Depth:
        extent = Extent.of(catalog.mu)
        window = Window(extent.nearest[0], max(extent.furthest[-1], extent.nearest[0] + 1e-6))
        return cls(extent, window, find_collapse(catalog.mu, window))


@dataclass(frozen=True, eq=False)
class Sample:
    """The selected stars, and the window that really applies to them.

    `shorter_window` is set when the counts collapse inside `window`; it ends before they do.
    """

    catalog: str
    synthetic: bool
    selection: Selection
    window: Window
    shorter_window: Window | None
    notes: tuple[str, ...]
    positions: Positions = field(repr=False)
    mu: Floats = field(repr=False)
    sigma_mu: Floats = field(repr=False)

    def __len__(self) -> int:
        return len(self.mu)

    @cached_property
    def directions(self) -> Floats:
        """Galactic unit vectors, shape (3, n)."""
        return self.positions.vectors("galactic")


@dataclass(frozen=True)
class Selection:
    """A field and a window. No window means every distance at which the counts hold up."""

    field: Field = field(default_factory=Field)
    window: Window | None = None

    def apply(self, catalog: Catalog, in_field: Indices | None = None) -> Sample:
        """Pick the stars to fit. `in_field` may pass `catalog.within(self.field)`, if known."""
        if catalog.sigma_mu is None:
            raise HalodashError(
                f"{catalog.name} has no distance errors: give one in magnitudes for all its stars "
                "(--sigma-mu), or 0 if its distances are exact."
            )
        depth = catalog.derived(Depth.of)
        stars = catalog.within(self.field) if in_field is None else in_field
        asked = self.window or depth.window
        mu = catalog.mu[stars]
        _require_enough(mu[asked.contains(mu)])

        # A patch of sky can be shallower than the catalogue as a whole.
        window = Window(*Extent.of(mu).cut(Window(*depth.extent.cut(asked, _MAX_GAP))))
        notes = []
        if self.window and not np.allclose(window.mu, asked.mu, rtol=0, atol=0.005):
            notes.append(f"The window is cut back to where the catalogue ends: {window}.")

        ends = find_collapse(mu[window.contains(mu)], window), depth.collapse
        end = min((end for end in ends if end is not None), default=np.inf)
        shorter = None
        if window.near + _MIN_DEPTH < end < window.far:
            shorter = Window(window.near, end)
        elif end < window.far:
            raise HalodashError(
                f"The whole window lies where the catalogue fades, beyond {distance_of(end):.0f} "
                f"kpc (μ {end:.2f}): choose a nearer one."
            )
        if shorter and self.window is None:
            window, shorter = shorter, None
            notes.append(f"The window ends before the counts collapse: {window}.")

        inside = window.contains(mu)
        stars, mu = stars[inside], mu[inside]
        _require_enough(mu)
        return Sample(
            catalog=catalog.name,
            synthetic=catalog.synthetic,
            selection=self,
            window=window,
            shorter_window=shorter,
            notes=tuple(notes),
            positions=catalog.positions[stars],
            mu=mu,
            sigma_mu=catalog.sigma_mu[stars],
        )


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
