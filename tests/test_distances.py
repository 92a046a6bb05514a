import pickle
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest

from halodash.errors import HalodashError
from halodash.photometry.candles import bhb_magnitude
from halodash.photometry.distances import Estimator
from halodash.photometry.isochrones import load_isochrones
from halodash.photometry.population import Population, Priors

RED = 22.0
COLOURS = [0.25, 0.2713, 0.3127, 0.3555, 0.40]
ERRORS = [(0.001, 0.001), (0.004, 0.007), (0.02, 0.012), (0.04, 0.09), (0.2, 0.13), (0.5, 0.5)]


@pytest.fixture(scope="module")
def estimator():
    return Estimator(Population.of(load_isochrones(None, "hsc"), Priors()))


@pytest.fixture(scope="module")
def plain_grid():
    """Colour, magnitude, age, [M/H] and weight (eqs. 17, 18, 21, 22) on a grid of its own."""
    isochrones = load_isochrones(None, "hsc")
    points = []
    for age in np.arange(9.5, 13.5, 0.08) + 0.04:
        for metallicity in np.arange(-2.1, -1.01, 0.044) + 0.022:
            track = isochrones.at(age, metallicity)
            mass, g, i = ((x[1:] + x[:-1]) / 2 for x in (track.mass, track.blue, track.red))
            prior = np.exp(-((metallicity + 1.6) ** 2) / (2 * 0.4**2))
            if age < 10:
                prior *= np.exp(-((age - 10) ** 2) / (2 * 0.1**2))
            weight = mass**-2.35 * np.diff(track.mass) * prior
            table = np.broadcast_arrays(g - i, i, age, metallicity, weight)
            points.append(np.array(table)[:, g - i <= (g - i).min() + 0.8])
    return np.hstack(points)


def plain_posterior(grid, colour, sg, si):
    """Eqs. 10-19 as written, on a grid in modulus: the grid, its weights and the six moments."""
    c, magnitude, age, metallicity, prior = grid[:, abs(colour - grid[0]) < 6 * np.hypot(sg, si)]
    step = np.hypot(1 / sg, 1 / si) ** -1  # the width of eq. 15 in modulus
    nearest = np.round((RED - magnitude) / step).astype(int)
    first, reach = nearest.min(), int(6 * si / step) + 1
    by_mu, by_point = np.zeros(nearest.max() - first + 2 * reach + 1), np.zeros(len(c))
    for shift in range(-reach, reach + 1):
        d_c, d_i = colour - c, RED - (magnitude + step * (nearest + shift))
        chi2 = d_c**2 / sg**2 + 2 * d_c * d_i / sg**2 + d_i**2 * (sg**-2 + si**-2)
        weight = prior * np.exp(-np.minimum(chi2, 500) / 2)
        by_mu += np.bincount(nearest + shift - first + reach, weight, len(by_mu))
        by_point += weight
    mu = step * (np.arange(len(by_mu)) + first - reach)
    moments = []
    for value, weight in ((mu, by_mu), (age, by_point), (metallicity, by_point)):
        mean = np.average(value, weights=weight)
        moments += [mean, np.sqrt(np.average((value - mean) ** 2, weights=weight))]
    return mu, by_mu / by_mu.sum(), np.array(moments)


def stars(*columns):
    return [np.array(column, dtype=float, ndmin=1) for column in np.broadcast_arrays(*columns)]


@pytest.mark.parametrize(("sg", "si"), ERRORS)
def test_moments_agree_with_the_papers_equations_on_a_fine_grid(estimator, plain_grid, sg, si):
    plain = np.array([plain_posterior(plain_grid, colour, sg, si)[2] for colour in COLOURS]).T
    fast = np.array(astuple(estimator.moments(*stars(COLOURS, RED, sg, si))))
    np.testing.assert_allclose(fast[:2], plain[:2], rtol=0, atol=0.005)
    np.testing.assert_allclose(fast[2:4], plain[2:4], rtol=0, atol=0.02)
    np.testing.assert_allclose(fast[4:], plain[4:], rtol=0, atol=0.005)
    np.testing.assert_array_equal(estimator.modulus(*stars(COLOURS, RED, sg, si)), fast[:2])


@pytest.mark.parametrize(("sg", "si"), [(0.01, 0.01), (0.04, 0.09)])
def test_one_stars_posterior_has_the_plain_grids_shape(estimator, plain_grid, sg, si):
    mu, density = estimator.posterior(0.36, RED, sg, si)
    plain_mu, share, _ = plain_posterior(plain_grid, 0.36, sg, si)
    below = np.interp(plain_mu, mu, (np.cumsum(density) - density / 2) * (mu[1] - mu[0]))
    assert abs(below - (np.cumsum(share) - share / 2)).max() < 0.005


def test_moments_are_smooth_down_to_no_error(estimator):
    mu, sigma = estimator.modulus(*stars(np.linspace(0.25, 0.4, 301), RED, 0, 0))
    assert abs(np.diff(mu, 2)).max() < 0.002
    assert abs(np.diff(sigma, 2)).max() < 0.002
    mu, _ = estimator.modulus(*stars(0.3, RED, np.linspace(0, 0.5, 2001), 0))
    assert abs(np.diff(mu, 2)).max() < 0.001


def test_the_box_includes_its_ends_despite_rounding(estimator):
    colour = [0.249, 22.3 - 22.05, float(np.float32(22.7) - np.float32(22.3)), 0.1 + 0.3, 0.401]
    mu, _ = estimator.modulus(*stars(colour, RED, 0.02, 0.02))
    assert np.isfinite(mu).tolist() == [False, True, True, True, False]


@pytest.mark.parametrize("column", range(4))
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_missing_value_gives_no_moments(estimator, column, bad):
    star = [0.3, RED, 0.02, 0.02]
    star[column] = bad
    assert np.isnan(astuple(estimator.moments(*stars(*star)))).all()
    with pytest.raises(HalodashError, match="lacks a magnitude"):
        estimator.posterior(*star)


def test_a_colour_beyond_reach_of_every_isochrone_gives_none(estimator):
    wide = Estimator(estimator.population, (-0.5, 0.4))
    mu, _ = wide.modulus(*stars([0, 0, 0.3, 0.3], RED, [0.01, 0.1, 0.02, -1], 0.01))
    assert np.isfinite(mu).tolist() == [False, True, True, False]
    assert mu[2] == pytest.approx(estimator.modulus(*stars(0.3, RED, 0.02, 0.01))[0][0], abs=1e-6)


@pytest.mark.parametrize("box", [(0.4, 0.25), (0.3, 0.3), (np.nan, 1), (0, np.inf)])
def test_an_impossible_box_is_refused(estimator, box):
    with pytest.raises(HalodashError, match="colour box"):
        Estimator(estimator.population, box)


def test_an_estimator_pickles(estimator):
    star = stars(0.3, RED, 0.02, 0.02)
    copy = pickle.loads(pickle.dumps(estimator))
    np.testing.assert_array_equal(copy.modulus(*star), estimator.modulus(*star))


def test_m13_is_at_its_known_distance(shared):
    m13 = pd.read_csv(shared / "data/clusters/an2008_M13.csv")
    m13 = m13.assign(g0=m13.g - 3.303 * 0.019, i0=m13.i - 1.698 * 0.019)
    m13 = m13[(m13.gError < 0.05) & (m13.iError < 0.05) & (m13.i0 - 14.35).between(2.3, 6)]
    estimator = Estimator(Population.of(load_isochrones(None, "sdss"), Priors()))
    mu, sigma = estimator.modulus(*stars(m13.g0 - m13.i0, m13.i0, m13.gError, m13.iError))
    assert np.isfinite(mu).sum() > 3500
    assert np.nanmedian(mu) == pytest.approx(14.35, abs=0.1)
    assert np.nanmedian(sigma) == pytest.approx(np.nanstd(mu), rel=0.15)


def test_bhb_magnitudes_follow_the_relation_within_its_range():
    magnitude = bhb_magnitude(np.array([-0.3, -0.25, -0.2, -0.1, 0, np.nan]))
    np.testing.assert_allclose(magnitude, [np.nan] * 2 + [0.5482, 0.4631] + [np.nan] * 2, atol=1e-4)
