"""Which column plays which role, and in what unit."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import astropy.units as u

from halodash.errors import HalodashError


@dataclass(frozen=True)
class Role:
    """A meaning that a column can have. `names` are its usual ones, most trusted first."""

    label: str
    unit: str
    names: str


# Names are compared in lower case, without punctuation or a trailing unit. Bare `d` and `r` are
# absent on purpose: as often as not they are a diameter, a magnitude or a Galactocentric radius.
ROLES = {
    "ra": Role("Right ascension", "deg", "ra raicrs raj2000 ra2000 coordra ramean rightascension "
               "alphaj2000 alphawinj2000"),
    "dec": Role("Declination", "deg", "dec de deicrs decicrs dej2000 decj2000 dec2000 coorddec "
                "decmean decl declination deltaj2000 deltawinj2000"),
    "l": Role("Galactic longitude", "deg", "l glon gall lii"),
    "b": Role("Galactic latitude", "deg", "b glat galb bii"),
    "mu": Role("Distance modulus", "mag", "mu mu0 distmod distancemodulus dmod modulus dm dm0 mm0"),
    "distance": Role("Distance", "kpc", "distance dist dhelio dhel dsun heliodist disthelio "
                     "heliocentricdistance rhelio rhel rsun dkpc dpc"),
    "sigma_mu": Role("Error of the modulus", "mag", ""),
    "sigma_distance": Role("Error of the distance", "kpc", ""),
}  # fmt: skip
# Roles that say the same thing in another way, so that choosing one displaces the others.
RIVALS = {
    **dict.fromkeys(["ra", "dec"], ("l", "b")),
    **dict.fromkeys(["l", "b"], ("ra", "dec")),
    "mu": ("distance",),
    "distance": ("mu",),
    "sigma_mu": ("sigma_distance",),
    "sigma_distance": ("sigma_mu",),
}
_ERROR_OF = {"sigma_mu": "mu", "sigma_distance": "distance"}
_ERROR_FORMS = "sigma{} {}err {}error e{} err{} {}unc {}sigma sig{} {}std {}uncertainty {}e"

_UNIT_WORDS = {
    **dict.fromkeys(["deg", "degree", "degrees", "°"], "deg"),
    **dict.fromkeys(["rad", "radian", "radians"], "rad"),
    **dict.fromkeys(["h", "hr", "hour", "hours", "hourangle"], "hourangle"),
    **dict.fromkeys(["mag", "mags", "magnitude"], "mag"),
    **dict.fromkeys(["pc", "parsec", "parsecs"], "pc"),
    "kpc": "kpc",
    "mpc": "Mpc",
}
_UNIT_IN_NAME = re.compile(
    r"(.+?)(?:\s*[(\[](.+)[)\]]|[\s_/.-]+(deg|degrees|rad|hours?|hr|h|k?pc|mpc|mag)|(deg|k?pc))",
    re.IGNORECASE,
)


def parse_unit(text: str) -> u.UnitBase | None:
    """A unit as people write it; None for a blank."""
    text = text.strip("[]() ")
    return u.Unit(_UNIT_WORDS.get(text.lower(), text), parse_strict="silent") if text else None


def unit_in_name(name: str) -> u.UnitBase | None:
    """The unit that a name such as `dist_pc` or `RA (deg)` states."""
    match = _UNIT_IN_NAME.fullmatch(name.strip())
    unit = parse_unit(match[match.lastindex or 0]) if match else None
    return None if isinstance(unit, u.UnrecognizedUnit) else unit


def is_coordinate(name: str) -> bool:
    """Whether a column name is a usual one for a sky coordinate."""
    return any(_keys(name) & set(ROLES[role].names.split()) for role in ("ra", "dec", "l", "b"))


def assign_roles(columns: Sequence[str], overrules: Mapping[str, str]) -> dict[str, str]:
    """Map roles to column names: one pair of coordinates, a distance, and its error if any.

    `overrules` win over recognised names, and an empty name turns a role off.
    """
    chosen = {role: _find(role, name, columns) for role, name in overrules.items()}
    free = [name for name in columns if name not in chosen.values()]
    found = {role: _first_match(ROLES[role].names.split(), free) for role in ROLES} | chosen
    for error, value in _ERROR_OF.items():
        stems, usual = sorted(_keys(found[value])), ROLES[value].names.split()
        # `dist_err` is the error of `distance`, but not of a chosen `dist_gr`.
        if not found[value] or set(stems) & set(usual):
            stems += usual
        names = [form.format(stem) for stem in stems if stem for form in _ERROR_FORMS.split()]
        found[error] = chosen.get(error, _first_match(names, free))

    roles: dict[str, str] = {}
    for options in (("ra", "dec"), ("l", "b")), (("mu",), ("distance",)):
        roles |= _one_of(options, found, chosen)
    errors = [("sigma_mu",), ("sigma_distance",)]
    return roles | _one_of(errors[::-1] if "distance" in roles else errors, found, chosen)


def _one_of(
    options: Sequence[tuple[str, ...]], found: Mapping[str, str], chosen: Mapping[str, str]
) -> dict[str, str]:
    """The first complete group of roles, putting one that the user chose first."""
    for group in sorted(options, key=lambda group: not any(map(chosen.get, group))):
        if all(found[role] for role in group):
            return {role: found[role] for role in group}
    return {}


def _keys(name: str) -> set[str]:
    match = _UNIT_IN_NAME.fullmatch(name.strip())
    forms = [name, match[1]] if match else [name]
    return {re.sub(r"[\W_]", "", form.lower()).replace("μ", "mu") for form in forms}


def _first_match(names: Sequence[str], columns: Sequence[str]) -> str:
    keys = {column: _keys(column) for column in columns}
    # Beside other bands, a capital B is a magnitude; so `b` beats `B`.
    ordered = sorted(columns, key=lambda column: not column.islower())
    return next((column for name in names for column in ordered if name in keys[column]), "")


def _find(role: str, name: str, columns: Sequence[str]) -> str:
    if role not in ROLES:
        raise HalodashError(f"'{role}' is not a role: choose from {', '.join(ROLES)}.")
    if not name or name in columns:
        return name
    alike = [column for column in columns if column.lower() == name.lower()]
    if len(alike) != 1:
        raise HalodashError(f"There is no column '{name}': the file has {listing(columns)}.")
    return alike[0]


def listing(columns: Sequence[str]) -> str:
    """Column names for a message."""
    return ", ".join(columns[:40]) + (f" and {len(columns) - 40} more" if columns[40:] else "")
