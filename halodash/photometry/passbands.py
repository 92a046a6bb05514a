"""Photometric systems: how isochrone files name them and their bands, and SDSS to HSC."""

import re
from collections.abc import Mapping

from halodash.arrays import Floats

_SPELLINGS = {
    "sdss": r"sdss|sloan",
    "hsc": r"hsc|hyper.?suprime",
    "ps1": r"pan.?starrs1?|ps1?",
    "des": r"decam|des",
    "lsst": r"lsst|rubin",
}
SYSTEMS = tuple(_SPELLINGS)
_AFFIXES = re.compile(rf"^(?i:{'|'.join(_SPELLINGS.values())})[_-]|(?<=.)([pP]1)?(mag)?$")

# The HSC pipeline's colour terms against SDSS (lsst/obs_subaru), for the g, r2, i2 and z filters.
# Each is (other, c0, c1, c2): HSC = band + c0 + c1 x + c2 x^2, with x = band - other.
_COLOUR_TERMS = {
    "g": ("r", -0.009777, -0.077235, -0.013121),
    "r": ("i", -0.000632, -0.011237, -0.038169),
    "i": ("z", 0.001278, -0.213569, -0.012523),
    "z": ("i", -0.005761, 0.001317, -0.035334),
}


def system_named(text: str) -> str | None:
    """The one of `SYSTEMS` that a file's header or column names mention, if any."""
    for system, spellings in _SPELLINGS.items():
        if re.search(rf"(?<![a-z])({spellings})(?![a-z])", text.lower()):
            return system
    return None


def band_named(column: str) -> str:
    """The band in a column's name: `g` for `gmag`, `sdss_g` or `gP1mag`. Case tells g from G."""
    return _AFFIXES.sub("", column)


def sdss_to_hsc(sdss: Mapping[str, Floats]) -> dict[str, Floats]:
    """Magnitudes in every HSC band that the given SDSS bands determine."""
    hsc: dict[str, Floats] = {}
    for band, (other, c0, c1, c2) in _COLOUR_TERMS.items():
        if band in sdss and other in sdss:
            colour = sdss[band] - sdss[other]
            hsc[band] = sdss[band] + c0 + c1 * colour + c2 * colour**2
    return hsc
