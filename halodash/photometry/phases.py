"""Evolutionary phase, which lets isochrones be compared point by point.

Phase is -1 at the foot of the main sequence, 0 at the turn-off and 1 at the base of the giant
branch, and linear in distance along the Hertzsprung-Russell diagram between those. It depends on
luminosity and temperature alone, so it is the same in every band and for every family of models.
"""

import numpy as np
from scipy.interpolate import PchipInterpolator

from halodash.arrays import Floats
from halodash.errors import HalodashError
from halodash.photometry.isochrone_files import Isochrone

PHASES = np.concatenate([np.linspace(-1, 0, 1200, endpoint=False), np.linspace(0, 1, 401)])
TURN_OFF = 1200  # its index in PHASES

LOWEST_MASS = 0.15  # every family of models reaches this
_STRETCH = 5.0  # of log T against log L, so that the subgiant branch has its share of the length
_GIANT_SLOPE = 0.07  # -d log T / d log L where PARSEC's labels start the giant branch
_CLIMB = 1.1  # in log L above the turn-off: well up the giant branch, and below its bump
_PEAK_WIDTH = 5e-4  # in log T


def extent(isochrone: Isochrone) -> slice:
    """The rows from the foot of the main sequence to part of the way up the giant branch."""
    temperature, luminosity = isochrone.log_temperature, isochrone.log_luminosity
    rows = np.arange(len(temperature))
    # The horizontal branch and white dwarfs are hotter than the turn-off, but come later.
    record = temperature == np.maximum.accumulate(temperature)
    hottest_so_far = np.maximum.accumulate(np.where(record, rows, 0))
    giants = np.flatnonzero(luminosity > luminosity[hottest_so_far] + _CLIMB)
    first = max(int(np.argmax(isochrone.mass > LOWEST_MASS)) - 1, 0)
    return slice(first, giants[0] if len(giants) else len(rows))


def resample(isochrone: Isochrone, bands: tuple[str, str]) -> Floats:
    """Initial mass, colour and absolute red magnitude at each of `PHASES`: shape (3, phases)."""
    blue, red = (isochrone.magnitudes[band] for band in bands)
    physical = [isochrone.log_temperature, isochrone.log_luminosity]
    table = np.array([*physical, np.maximum.accumulate(isochrone.mass), blue - red, red])
    table = table[:, extent(isochrone)]
    table = table[:, np.isfinite(table).all(axis=0)]
    if table.shape[1] < 5 or not 0 < np.argmax(table[0]) < table.shape[1] - 2:
        raise HalodashError(
            f"The isochrone of {isochrone.age:.3g} Gyr and [M/H] = {isochrone.metallicity:.3g} has "
            "no turn-off: give isochrones that run from the main sequence to the giant branch."
        )
    steps = np.hypot(_STRETCH * np.diff(table[0]), np.diff(table[1]))
    length, distinct = np.unique(np.append(0, np.cumsum(steps)), return_index=True)
    curve = PchipInterpolator(length, table[:, distinct], axis=1)

    fine = np.linspace(0, length[-1], 2000)
    temperature, luminosity, mass = curve(fine)[:3]
    turn_off = _peak(fine, temperature)
    later = fine > turn_off
    base = _peak(fine[later], -(temperature + _GIANT_SLOPE * luminosity)[later])
    foot = np.interp(LOWEST_MASS, mass, fine)
    track = np.asarray(curve(np.interp(PHASES, [-1, 0, 1], [foot, turn_off, base]))[2:])
    if track[1, 0] < track[1, TURN_OFF]:
        raise HalodashError(f"{bands[0]} is redder than {bands[1]}: give the blue band first.")
    return track


def _peak(position: Floats, height: Floats) -> float:
    """The centre of a broad maximum. The highest point would jump with a file's rounding."""
    nearness = np.exp(np.maximum((height - height.max()) / _PEAK_WIDTH, -50))
    return float(np.average(position, weights=nearness))
