"""Distances, ages and metallicities of turn-off stars (Suzuki eqs. 6-19), with no grid in modulus.

Under a flat prior, the modulus integrates out of eq. 15. Given a point (c, M) of the population,
and with sC^2 = sg^2 + si^2 and k = si^2 / sC^2,

    C ~ N(c, sC^2)        mu ~ N(i0 - M + k (C - c), k sg^2)

so every moment follows from averages over the population that depend on C and sC alone.
"""

from __future__ import annotations

from dataclasses import dataclass

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import csc_array

from halodash.arrays import Floats
from halodash.errors import HalodashError
from halodash.photometry.population import MAGNITUDE_STEP, Population

COLOUR_BOX = (0.25, 0.40)  # Suzuki eq. 20
REACH = 5.0  # colour errors from the nearest isochrone (eq. 14)
MIN_COLOUR_ERROR = 0.002  # smaller errors would resolve the population's points

_ROUNDING = 1e-5  # of a difference of two single-precision magnitudes
_WIDEST_BOX = 3.0
_COLOUR_STEP, _BLOCK = 0.001, 52
# Errors are tabulated evenly in s / (s + _ERROR_SCALE), which is finest where they are small.
_ERRORS, _ERROR_SCALE, _MAX_COLOUR_ERROR = 128, 0.1, 10.0
_FIRST, _LAST = (s / (s + _ERROR_SCALE) for s in (MIN_COLOUR_ERROR, _MAX_COLOUR_ERROR))
_MU_STEP = 0.005


@dataclass(frozen=True, eq=False)
class Moments:
    """Posterior means and standard deviations (eq. 19) of modulus, age in Gyr and [M/H]."""

    mu: Floats
    sigma_mu: Floats
    age: Floats
    sigma_age: Floats
    metallicity: Floats
    sigma_metallicity: Floats


class Estimator:
    """Posteriors for stars of a population whose colours lie in a box, ends included.

    Methods take the dereddened colour, the dereddened apparent magnitude in the red band, and the
    errors of the two bands. Moments are NaN outside the box, for missing values or negative
    errors, and where no isochrone is within `REACH` errors of the colour.
    """

    def __init__(
        self, population: Population, colour_box: tuple[float, float] = COLOUR_BOX
    ) -> None:
        low, high = map(float, colour_box)
        if not 0 < high - low <= _WIDEST_BOX:
            raise HalodashError(
                f"The colour box {low:g} to {high:g} cannot be used: give the blue end first, and "
                f"a width of at most {_WIDEST_BOX:g} mag."
            )
        self.population, self.colour_box = population, (low, high)
        self._colours = float(population.colour.min()), float(population.colour.max())
        self._table = _tabulate(population, self.colour_box)

    def modulus(
        self, colour: Floats, red: Floats, blue_error: Floats, red_error: Floats
    ) -> tuple[Floats, Floats]:
        """The mean and standard deviation of each star's modulus. Arrays are 1-D."""
        mu, sigma_mu = self._evaluate(2, colour, red, blue_error, red_error)
        return mu, sigma_mu

    def moments(
        self, colour: Floats, red: Floats, blue_error: Floats, red_error: Floats
    ) -> Moments:
        """As `modulus`, with age and metallicity too."""
        return Moments(*self._evaluate(6, colour, red, blue_error, red_error))

    def posterior(
        self, colour: float, red: float, blue_error: float, red_error: float
    ) -> tuple[Floats, Floats]:
        """One star's posterior: an even grid of moduli, and the density per magnitude on it.

        A star outside the colour box has one too, if an isochrone is within reach.
        """
        points = self.population
        error = max(float(np.hypot(blue_error, red_error)), MIN_COLOUR_ERROR)
        offset = colour - points.colour
        usable = np.isfinite([colour, red, error]).all() and min(blue_error, red_error) >= 0
        if not usable or abs(offset).min() > REACH * error:
            raise HalodashError(
                "This star lacks a magnitude or an error, or no isochrone is near its colour: "
                "choose a star near the turn-off."
            )
        near = abs(offset) < (REACH + 3) * error
        weight = points.weight[near] * np.exp(-((offset[near] / error) ** 2) / 2)
        centre = red - points.magnitude[near] + (red_error / error) ** 2 * offset[near]
        width = max(blue_error * red_error / error, MAGNITUDE_STEP * 0.75)

        first = centre.min() - 6 * width
        mu = np.arange(first, centre.max() + 6 * width, _MU_STEP)
        counts = _binning((centre - first) / _MU_STEP, len(mu)) @ weight
        density = gaussian_filter1d(counts, width / _MU_STEP, mode="constant", truncate=6)
        visible = np.flatnonzero(density > 1e-6 * density.max())
        shown = slice(visible[0], visible[-1] + 1)
        return mu[shown], density[shown] / (density[shown].sum() * _MU_STEP)

    def _evaluate(self, quantities: int, *star: Floats) -> Floats:
        colour, red, blue_error, red_error = (
            np.require(column, np.float64, "C") for column in star
        )
        if colour.ndim != 1 or not colour.shape == red.shape == blue_error.shape == red_error.shape:
            raise HalodashError("Colours, magnitudes and errors must be 1-D arrays of one length.")
        out = np.empty((quantities, len(colour)))
        _look_up(
            self._table, self.colour_box, self._colours, colour, red, blue_error, red_error, out
        )
        return out


def _binning(position: Floats, bins: int) -> csc_array:
    """The matrix (bins, points) that shares each point between the two bins about its position."""
    below = position.astype(np.int32)
    above = position - below
    shares = np.column_stack([1 - above, above]).ravel()
    rows = np.column_stack([below, below + 1]).ravel()
    starts = np.arange(0, len(rows) + 1, 2, dtype=np.int32)
    return csc_array((shares, rows, starts), shape=(bins, len(position)))


def _tabulate(population: Population, box: tuple[float, float]) -> Floats:
    """Averages over the population by observed colour and its error: shape (colours, errors, 9).

    They are the mean and variance of M, of age, of [M/H] and of c, and the covariance of M and c.
    """
    position = (population.colour - box[0]) / _COLOUR_STEP
    first = int(np.floor(position.min()))
    bins = int(position.max() - first) + 2
    binning = _binning(position - first, bins)
    columns = []
    for value in (population.magnitude, population.age, population.metallicity, population.colour):
        weighted = population.weight * value
        columns += [binning @ weighted, binning @ (weighted * value)]
    columns += [binning @ (weighted * population.magnitude), binning @ population.weight]

    # Bins and observed colours share one lattice, so this is a convolution. It is done as a matrix
    # product for each block of colours, since an FFT would lose the faint tails.
    padded = np.pad(np.column_stack(columns)[::-1], ((_BLOCK - 1, _BLOCK - 1), (0, 0)))
    shifted = sliding_window_view(padded, _BLOCK, axis=0)[..., ::-1].swapaxes(1, 2)
    sums = shifted.reshape(len(shifted), -1)
    starts = range(0, int((box[1] - box[0]) / _COLOUR_STEP) + 2, _BLOCK)
    offsets = _COLOUR_STEP * (np.arange(starts[-1] + len(sums)) - (first + bins - 1))
    nodes = np.linspace(_FIRST, _LAST, _ERRORS)
    errors = _ERROR_SCALE * nodes / (1 - nodes)
    # The floor keeps colours out of reach finite; they are never looked up.
    kernels = np.exp(-np.minimum((offsets / errors[:, None]) ** 2, 400) / 2)
    blocks = [kernels[:, start : start + len(sums)] @ sums for start in starts]
    totals = np.hstack(blocks).reshape(_ERRORS, -1, len(columns)).swapaxes(0, 1).copy()

    table = totals[..., :-1] / totals[..., -1:]
    table[..., 1:8:2] = np.maximum(table[..., 1:8:2] - table[..., 0:8:2] ** 2, 0)
    table[..., 8] -= table[..., 0] * table[..., 6]
    return np.asarray(table)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _look_up(
    table: Floats,
    box: tuple[float, float],
    colours: tuple[float, float],
    colour: Floats,
    red: Floats,
    blue_error: Floats,
    red_error: Floats,
    out: Floats,
) -> None:
    """Fill `out`, of shape (2 or 6, stars), with the leading fields of `Moments`."""
    for star in range(len(colour)):
        c, sg, si = colour[star], blue_error[star], red_error[star]
        error = max(np.sqrt(sg * sg + si * si), MIN_COLOUR_ERROR)
        if not (
            box[0] - _ROUNDING <= c <= box[1] + _ROUNDING
            and colours[0] - REACH * error <= c <= colours[1] + REACH * error
            and sg >= 0
            and si >= 0
            and np.isfinite(red[star] + error)
        ):
            for row in range(len(out)):
                out[row, star] = np.nan
            continue
        x = max(c - box[0], 0.0) / _COLOUR_STEP
        y = (min(error / (error + _ERROR_SCALE), _LAST) - _FIRST) * (
            (_ERRORS - 1) / (_LAST - _FIRST)
        )
        i, j = min(int(x), len(table) - 2), min(int(y), _ERRORS - 2)
        cell = (i, j, x - i, y - j)

        k = (si / error) ** 2
        out[0, star] = red[star] - _between(table, cell, 0) + k * (c - _between(table, cell, 6))
        spread = _between(table, cell, 1) + k * (
            2 * _between(table, cell, 8) + k * _between(table, cell, 7)
        )
        out[1, star] = np.sqrt(max(spread, 0.0) + k * sg * sg)
        for row in range(2, len(out), 2):
            out[row, star] = _between(table, cell, row)
            out[row + 1, star] = np.sqrt(max(_between(table, cell, row + 1), 0.0))


@numba.njit(cache=True, nogil=True, inline="always")
def _between(table: Floats, cell: tuple[int, int, float, float], column: int) -> float:
    """Bilinear interpolation, in a cell given by its corner and the fractions across it."""
    i, j, x, y = cell
    near = table[i, j, column] + y * (table[i, j + 1, column] - table[i, j, column])
    far = table[i + 1, j, column] + y * (table[i + 1, j + 1, column] - table[i + 1, j, column])
    return float(near + x * (far - near))
