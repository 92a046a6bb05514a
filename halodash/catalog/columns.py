"""Columns as plain numbers in halodash's units, with the rows that cannot be used."""

from __future__ import annotations

from collections.abc import Mapping

import astropy.units as u
import numpy as np
from astropy.table import Table

from halodash.arrays import Floats, Mask
from halodash.catalog.roles import ROLES, parse_unit, unit_in_name
from halodash.errors import HalodashError
from halodash.sky.frames import LN_DISTANCE_PER_MAG, distance_of, modulus_of

# 10 pc to 950 kpc. The limits also catch the usual placeholders: 0, 99.999, -99, 999, 3.4e38.
MU_LIMITS = (0.0, 24.9)
MAX_SIGMA_MU = 3.0


def units_of(table: Table, roles: Mapping[str, str]) -> dict[str, u.UnitBase]:
    """Each role's unit: as the file declares it, as the name states it, or else the usual one."""
    units: dict[str, u.UnitBase] = {}
    for role, name in roles.items():
        declared = table[name].unit
        unit = parse_unit(str(declared or "")) or unit_in_name(name)
        if unit is None and role == "distance":
            unit = _unit_of_bare_distances(numbers(table, name), name)
        if unit is None and role == "sigma_distance":
            unit = units.get("distance")
        units[role] = unit or u.Unit(ROLES[role].unit)
        if not units[role].is_equivalent(ROLES[role].unit):
            raise HalodashError(
                f"Column '{name}' is in {units[role]}, which does not suit the role {role}: "
                "choose another column for it."
            )
    return units


def numbers(table: Table, name: str) -> Floats:
    """A column as float64, with NaN for a value that is missing or is not a number."""
    column = table[name]
    if column.ndim != 1:
        raise HalodashError(f"Column '{name}' holds several values in each row.")
    values = np.asarray(column)
    if values.dtype.kind not in "fiub":
        values = _parse(values.astype(str), name)
    return np.where(np.ma.getmaskarray(column), np.nan, values.astype(np.float64, copy=False))


def _parse(texts: np.typing.NDArray[np.str_], name: str) -> Floats:
    import pandas as pd

    cells = pd.Series(texts).str.strip().str.replace("−", "-")
    values: Floats = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float)
    # A few stray words are bad rows. Numbers in another notation would be a biased loss.
    unread = cells[np.isnan(values) & cells.str.fullmatch(r"[-+]?\d[\d\s.,:'\"°hmsd]*\s*[a-z]*")]
    if len(unread):
        raise HalodashError(
            f"Column '{name}' holds '{unread.iloc[0]}' in row {unread.index[0] + 1}: "
            "write it as a plain decimal number."
        )
    return values


def _unit_of_bare_distances(values: Floats, name: str) -> u.UnitBase:
    usable = values[values > 0]
    typical = float(np.median(usable)) if len(usable) else 1.0
    if 300 < typical < 1000:
        raise HalodashError(
            f"Distances in '{name}' are about {typical:.0f}, which could be pc or kpc: "
            f"rename the column {name}_pc or {name}_kpc."
        )
    return u.pc if typical >= 1000 else u.kpc


def moduli(values: Mapping[str, Floats]) -> tuple[Floats, Floats | None]:
    """Modulus and its error, from whichever of the distance roles are in `values`."""
    with np.errstate(all="ignore"):
        mu = values["mu"] if "mu" in values else modulus_of(values["distance"])
        if "sigma_distance" in values:
            return mu, values["sigma_distance"] / distance_of(mu) / LN_DISTANCE_PER_MAG
    return mu, values.get("sigma_mu")


def faults(
    lon: Floats, lat: Floats, given: Floats, mu: Floats, sigma_mu: Floats | None
) -> dict[str, Mask]:
    """The rows at fault, by reason. `given` is the distance or modulus as the file has it."""
    found = {
        "missing position": np.isnan(lon) | np.isnan(lat),
        "impossible position": (lon < -180) | (lon > 360) | (np.abs(lat) > 90),
        "missing distance": np.isnan(given),
        "impossible distance": ~((mu > MU_LIMITS[0]) & (mu < MU_LIMITS[1])),
    }
    if sigma_mu is not None:
        found["missing distance error"] = np.isnan(sigma_mu)
        found["impossible distance error"] = (sigma_mu < 0) | (sigma_mu > MAX_SIGMA_MU)
    return found
