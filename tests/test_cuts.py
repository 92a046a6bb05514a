"""Cuts enter the selection function, or the fit refuses."""

import numpy as np
import pytest
from astropy.table import Table

from halodash import HalodashError, Tracer, Window, fit, mock, open_catalog
from halodash.selection.selection import Selection

WINDOW = Window(15.6, 19)
RANDOM = np.random.default_rng(0)


@pytest.fixture(scope="module")
def table():
    """A single power law of slope 4, with distances and with magnitudes like a BHB star's."""
    stars = mock(40_000, "single", {"alpha": 4.0}, window=WINDOW, sigma_mu=0.1).table
    n, mu = len(stars), np.array(stars["mu"])
    stars["g0"] = mu + RANDOM.uniform(0.4, 0.8, n)
    stars["rmag"] = stars["g0"] + RANDOM.uniform(0, 0.25, n)
    stars["dist_pc"] = 10 ** (mu / 5 + 1)
    stars["snr"] = 10 ** (-0.3 * (mu - 22)) * RANDOM.lognormal(0, 0.2, n)
    stars["p_bhb"], stars["odd name"] = RANDOM.random(n), RANDOM.integers(0, 2, n)
    return stars


def slope(catalog, **options):
    result = fit(catalog, window=WINDOW, models=["single"], **options)
    return result, abs(result.best.best[0] - 4.0) / result.best.samples.std()


@pytest.mark.parametrize(
    ("where", "window"),
    [
        ("mu < 18", (15.6, 18)),
        ("16 < mu < 18 and p_bhb > 0.5", (16, 18)),
        ("not distance > 10**1.6", (15.6, 18)),
        ("abs(mu - 17) < 1", (16, 18)),
        ("log10(dist_pc) < 4.6", (15.6, 18)),
        ("g0 < 18.8", (15.6, 18)),
        ("g0 > 16.4 and rmag < 19", (16, 18)),
        ("p_bhb > 0.5 and `odd name` == 0 and b > 45", WINDOW.mu),
        ("g0 - rmag < -0.1", WINDOW.mu),
        ("snr > 1", WINDOW.mu),
    ],
)
def test_a_cut_narrows_the_window_to_where_the_stars_are_complete(table, where, window):
    result, pull = slope(open_catalog(table, where=where))
    assert result.window.mu == pytest.approx(window, abs=0.06)
    assert result.warnings == []
    assert pull < 3


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("snr > 15", "'snr' changes with distance"),
        ("mu_true < 18", "'mu_true' changes with distance"),
        ("mu < 17 or mu > 17.5", "more than one range"),
    ],
)
def test_a_cut_that_cannot_be_modelled_is_refused(table, where, cause):
    with pytest.raises(HalodashError, match=cause):
        fit(open_catalog(table, where=where), window=WINDOW)


def test_a_cut_that_thins_the_far_stars_is_refused_on_an_error_and_noted_otherwise(table):
    stars = table.copy()
    stars["z_err"] = stars["score"] = RANDOM.random(len(stars)) + 0.5 * (stars["mu"] > 18)
    with pytest.raises(HalodashError, match="'z_err' changes with distance"):
        slope(open_catalog(stars, where="z_err < 1"))
    assert "more stars at some distances" in open_catalog(stars, where="score < 1").notes[-1]
    assert not any("cut" in note for note in open_catalog(stars, where="p_bhb < 0.5").notes)


def test_cuts_on_turn_off_stars():
    survey = mock(20_000, "single", {"alpha": 4.0}, window=WINDOW, photometric=True).table
    for where in "mu < 18", "0.28 < g0 - i0 < 0.37", "i - a_i < 22 and i_err < 0.2":
        assert slope(open_catalog(survey, where=where))[1] < 3
    gaussian = Selection(window=WINDOW, errors="gaussian")
    limited = open_catalog(survey, where="i0 < 22")
    assert len(gaussian.apply(limited)) == len(
        Selection(window=gaussian.apply(limited).window).apply(open_catalog(survey))
    )
    with pytest.raises(HalodashError, match="'i_err' changes with distance"):
        slope(open_catalog(survey, where="i_err < 0.011"))
    with pytest.raises(HalodashError, match="'sigma_mu' changes with distance"):
        slope(open_catalog(survey, where="sigma_mu < 0.45"))
    with pytest.raises(HalodashError, match="no column 'z'"):
        open_catalog(survey, where="z < 3")


def test_bhb_stars_and_standard_candles_get_distances_from_their_magnitudes(table):
    x = RANDOM.uniform(-0.3, 0.0, len(table))
    deason = 0.434 - 0.169 * x + 2.319 * x**2 + 20.449 * x**3 + 94.517 * x**4
    g0 = np.array(table["mu"]) + deason
    stars = Table({"ra": table["ra"], "dec": table["dec"], "g0": g0, "r0": g0 - x})
    bhb = open_catalog(stars[g0 < 19], tracer=Tracer("bhb", system="sdss"))
    assert bhb.left_out == {"outside the colour box": np.sum((x < -0.25) & (g0 < 19))}
    np.testing.assert_allclose(bhb.mu, table["mu"][g0 < 19][bhb.rows], atol=1e-9)
    result, pull = slope(bhb)
    assert result.window.far < 19 - 0.6
    assert pull < 3

    stars["g0"] = table["mu"] + 0.6
    candle = Tracer(bands=("g", "g"), absolute_magnitude=0.6)
    assert slope(open_catalog(stars, tracer=candle, sigma_mu=0.1))[1] < 3


def test_a_catalogues_own_distances_win_over_its_photometry():
    survey = mock(2000, photometric=True).table
    survey["distance"] = 10 ** (survey["mu_true"].value / 5 - 2)
    own = open_catalog(survey, sigma_mu=0)
    np.testing.assert_allclose(own.mu, survey["mu_true"][own.rows])
    assert len(own) == len(survey)
    assert fit(open_catalog(survey, tracer=Tracer("turnoff")), models=["single"]).errors == "full"
