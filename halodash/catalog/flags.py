"""Archives' flags for point sources and for the one primary detection of each."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np
from astropy.table import Table

from halodash.arrays import Mask
from halodash.catalog import columns, names
from halodash.catalog.surveys import systems_shown
from halodash.errors import HalodashError

# The i band has the best seeing in these surveys, and so the best classification.
_STAR = (
    "isstar iextendednessvalue iclassificationextendedness iextendedness refextendedness "
    "extendedness rextendednessvalue rextendedness gextendednessvalue gextendedness "
    "extmash extendedclassmashsof extendedclasscoadd extcoadd extendedclasswavg "
    "wavgspreadmodeli spreadmodeli"
)
_PRIMARY = "isprimary detectisprimary primarydetection"
_SDSS_STAR = 6
_SDSS_TYPES = {"star", "galaxy", "unknown", "sky", "trail", "ghost", "cosmic_ray", "defect", ""}
_MAX_PSF_MINUS_KRON = 0.05  # mag; the usual cut for Pan-STARRS
_MAX_SPREAD_MODEL = 0.003


def recognise(available: Sequence[str]) -> dict[str, str]:
    """The columns for the roles `star` and `primary`; empty names where there are none."""
    star, primary = _STAR.split(), _PRIMARY.split()
    if "sdss" in systems_shown(available):  # elsewhere these words mean other things
        star.append("type")
        primary.append("mode")
    star += [
        f"i{kind}kronmag"
        for kind in ("mean", "")
        if names.first_match([f"i{kind}psfmag"], available)
    ]
    return {
        "star": names.first_match(star, available),
        "primary": names.first_match(primary, available),
    }


def misnamed(table: Table, roles: Mapping[str, str]) -> list[str]:
    """The roles given to a `type` or `mode` that holds something other than SDSS's codes."""
    found = []
    for role, key in ("star", "type"), ("primary", "mode"):
        if key in names.keys(roles.get(role, "")):
            values = columns.values(table, roles[role])
            if values.dtype.kind == "U":
                known = role == "star" and set(map(str.lower, np.unique(values))) <= _SDSS_TYPES
            else:
                known = role == "primary" or bool(np.isin(values, (3, _SDSS_STAR)).any())
            found += [] if known else [role]
    return found


def faults(table: Table, roles: Mapping[str, str]) -> dict[str, Mask]:
    """The rows that the flags rule out, by reason."""
    found = {}
    if "primary" in roles:
        found["not primary"] = _codes(table, roles["primary"]) != 1
    if "star" in roles:
        star, unknown = _classes(table, roles["star"])
        found |= {"not classified": unknown, "not a star": ~star}
    return found


def _classes(table: Table, name: str) -> tuple[Mask, Mask]:
    """Which rows are stars, and which have no class, by the convention that `name` shows."""
    key = names.bare(name.lower())
    if key == "type" and (words := columns.values(table, name)).dtype.kind == "U":
        return np.char.lower(words) == "star", words == ""
    codes = _codes(table, name)
    if "spreadmodel" in key:
        return np.abs(codes) < _MAX_SPREAD_MODEL, ~(np.abs(codes) < 1)
    if "kronmag" in key:
        psf = names.find(re.sub("(?i)kron", "PSF", name), table.colnames)
        excess = columns.numbers(table, psf) - codes
        return excess < _MAX_PSF_MINUS_KRON, ~((codes > 0) & (np.abs(excess) < 20))
    if key == "type":
        star = codes == _SDSS_STAR
    elif "extendedness" in key:
        star = codes < 0.5
    elif key.startswith(("extendedclass", "extmash", "extcoadd")):
        star = codes <= 1  # DES's sure and likely stars
    else:
        star = codes > 0.5
    return star, ~(codes >= 0)


def _codes(table: Table, name: str) -> np.typing.NDArray[np.float64]:
    values = columns.values(table, name)
    if values.dtype.kind == "U":
        raise HalodashError(
            f"Column '{name}' holds words, not a flag: choose another column for its role, "
            "or none, and cut on it with --where."
        )
    return np.asarray(values, dtype=np.float64)
