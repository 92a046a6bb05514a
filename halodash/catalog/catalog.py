"""A catalogue: read-only columns with known roles, and an account of the rows left out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
from astropy.table import Table

from halodash.arrays import Floats, Indices
from halodash.catalog import columns
from halodash.catalog.roles import ROLES, assign_roles, listing
from halodash.errors import HalodashError
from halodash.sky.field import Field
from halodash.sky.frames import Frame, Positions, wrap

T = TypeVar("T")
SYNTHETIC = (
    "synthetic"  # a column of ones under this name marks a mock, and survives every file format
)


@dataclass(frozen=True, eq=False)
class Catalog:
    """Usable stars, sorted by RA. `rows` gives each one's place in `table`, the file as read."""

    name: str
    table: Table = field(repr=False)
    roles: Mapping[str, str]
    units: Mapping[str, str]
    left_out: Mapping[str, int]
    rows: Indices = field(repr=False)
    positions: Positions = field(repr=False)
    mu: Floats = field(repr=False)
    sigma_mu: Floats | None = field(repr=False)
    _derived: dict[object, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def from_table(
        cls, table: Table, name: str = "table", overrules: Mapping[str, str] | None = None
    ) -> Catalog:
        """Recognise an astropy table's columns. `overrules` maps roles to column names."""
        if len(table) == 0:
            raise HalodashError(f"{name} has no rows.")
        roles = assign_roles(table.colnames, overrules or {})
        for needed, what in ({"ra", "l"}, "sky coordinates"), ({"mu", "distance"}, "distance"):
            if not needed & roles.keys():
                raise HalodashError(
                    f"No {what} recognised in {name}: say which columns hold "
                    f"{'ra and dec' if 'ra' in needed else 'distance or mu'}, "
                    f"from {listing(table.colnames)}."
                )
        units = columns.units_of(table, roles)
        values = {
            role: columns.numbers(table, column) * units[role].to(ROLES[role].unit)
            for role, column in roles.items()
        }
        lon, lat = (values[role] for role in (("ra", "dec") if "ra" in roles else ("l", "b")))
        mu, sigma_mu = columns.moduli(values)

        usable = np.ones(len(table), dtype=bool)
        left_out = {}
        given = values.get("distance", mu)
        for reason, faulty in columns.faults(lon, lat, given, mu, sigma_mu).items():
            if count := int(np.count_nonzero(faulty & usable)):
                left_out[reason] = count
                usable &= ~faulty
        if not usable.any():
            raise HalodashError(f"No row of {name} is usable: {_by_reason(left_out)}.")

        frame: Frame = "icrs" if "ra" in roles else "galactic"
        sky = Positions(wrap(lon[usable]), lat[usable], frame).to("icrs")
        order = np.argsort(sky.lon)
        rows = np.flatnonzero(usable)[order]
        return cls(
            name=name,
            table=table,
            roles=roles,
            units={role: str(unit) for role, unit in units.items()},
            left_out=left_out,
            rows=rows,
            positions=Positions(_read_only(sky.lon[order]), _read_only(sky.lat[order])),
            mu=_read_only(mu[rows]),
            sigma_mu=None if sigma_mu is None else _read_only(sigma_mu[rows]),
        )

    def __len__(self) -> int:
        return len(self.mu)

    @cached_property
    def synthetic(self) -> bool:
        return SYNTHETIC in self.table.colnames and bool(
            np.nansum(columns.numbers(self.table, SYNTHETIC))
        )

    @property
    def label(self) -> str:
        return f"{self.name} (synthetic)" if self.synthetic else self.name

    @property
    def left_out_note(self) -> str:
        """The rows left out, in a sentence; empty if there are none."""
        return f"Rows left out: {_by_reason(self.left_out)}." if self.left_out else ""

    def with_error(self, sigma_mu: float) -> Catalog:
        """The same stars, all with this error in modulus (mag)."""
        if not 0 <= sigma_mu <= columns.MAX_SIGMA_MU:
            raise HalodashError(
                f"The distance error must be from 0 to {columns.MAX_SIGMA_MU:g} mag, "
                f"not {sigma_mu:g}."
            )
        return replace(self, sigma_mu=np.broadcast_to(float(sigma_mu), len(self)))

    def derived(self, compute: Callable[[Catalog], T]) -> T:
        """`compute(self)`, kept for later calls. It must not depend on the distance errors."""
        if compute not in self._derived:
            self._derived[compute] = compute(self)
        return cast(T, self._derived[compute])

    def slices(self, ra_intervals: Iterable[tuple[float, float]]) -> list[slice]:
        """The stars in each range of RA, ends included."""
        ra = self.positions.lon
        return [
            slice(int(ra.searchsorted(west, "left")), int(ra.searchsorted(east, "right")))
            for west, east in ra_intervals
        ]

    def within(self, region: Field) -> Indices:
        """Indices of the stars in a field, rising."""
        for frame in region.frames:
            self.positions.to(frame)  # convert once for the whole catalogue, not once a field
        return np.concatenate(
            [
                part.start + np.flatnonzero(region.contains(self.positions[part]))
                for part in self.slices(region.ra_intervals())
            ]
        )

    def summary(self) -> dict[str, Any]:
        """What `halodash inspect --json` prints."""
        return {
            "catalog": self.name,
            "synthetic": self.synthetic,
            "n_rows": len(self.table),
            "n_stars": len(self),
            "roles": dict(self.roles),
            "units": dict(self.units),
            "left_out": dict(self.left_out),
            "mu": [float(self.mu.min()), float(self.mu.max())],
            "median_sigma_mu": None if self.sigma_mu is None else float(np.median(self.sigma_mu)),
            "columns": self.table.colnames,
        }


def _by_reason(left_out: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} with {reason}" for reason, count in left_out.items())


def _read_only(values: Floats) -> Floats:
    values.flags.writeable = False
    return values
