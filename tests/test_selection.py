from dataclasses import replace

import numpy as np
import pytest
from astropy.table import vstack

from halodash import Box, Catalog, Circle, Field, HalodashError, Window, fit, mock, open_catalog
from halodash.selection.selection import Selection
from halodash.source import Source
from halodash.study import Study

WIDE = Window(15.6, 19.5)


def smooth(n=20_000, alpha=4.0, window=WIDE, **options):
    return mock(n, "single", {"alpha": alpha}, window=window, sigma_mu=0.1, **options)


def faded(catalog, half_at):
    kept = np.random.default_rng(0).random(len(catalog)) < 1 / (
        1 + np.exp((catalog.table["mu"] - half_at) / 0.1)
    )
    return Catalog.from_table(catalog.table[kept])


def test_a_window_includes_its_ends_in_either_unit():
    table = smooth(200).table["ra", "dec"]
    table["distance"] = np.resize([13.0, 20.0, 70.0, 70.01], 200)
    catalog = Catalog.from_table(table).with_error(0.1)
    assert len(Selection(window=Window.from_kpc(13, 70)).apply(catalog)) == 150


@pytest.mark.parametrize("asked", [Window(15.6, 22), Window(10, 19.5), Window(15.5, 19.6)])
def test_a_window_past_the_catalogues_end_is_cut_back(asked):
    result = fit(smooth(), window=asked, models=["single"])
    assert result.window.mu == pytest.approx(WIDE.mu, abs=0.005)
    assert "cut back" in result.notes[0]
    assert result["single"]["alpha"].median == pytest.approx(4.0, abs=0.05)


def test_a_window_is_cut_back_to_a_shallow_patch():
    shallow = Box((100, 140), (30, 40))
    tables = [smooth().table, smooth(5000, field=shallow, window=Window(15.6, 18)).table]
    sample = Selection(Field.of(shallow), WIDE).apply(Catalog.from_table(vstack(tables)))
    assert sample.window.far == pytest.approx(18, abs=0.01)


def test_a_window_that_the_stars_fill_is_left_alone():
    for seed in range(20):
        sample = Selection(window=WIDE).apply(smooth(300, seed=seed))
        assert (sample.window, sample.shorter_window, sample.notes) == (WIDE, None, ())


@pytest.mark.parametrize("alpha_out", [5.0, 6.0])
@pytest.mark.parametrize("n_stars", [1000, 200_000])
def test_a_real_break_is_not_taken_for_incompleteness(alpha_out, n_stars):
    halo = {"alpha_in": 2.5, "alpha_out": alpha_out, "r_break": 45}
    catalog = mock(n_stars, "broken", halo, window=WIDE, sigma_mu=0.065)
    assert Selection(window=WIDE).apply(catalog).shorter_window is None


def test_fading_is_reported_and_the_offered_window_gives_the_truth():
    catalog = faded(smooth(), half_at=18.9)
    result = fit(catalog, window=WIDE)
    assert "incomplete" in result.verdict
    assert "probable incompleteness" in result.warnings[0]
    assert result["broken"]["r_break"].status == "incomplete"

    shorter = fit(catalog, window=result.shorter_window)
    assert shorter.best.model == "single"
    assert shorter.best["alpha"].median == pytest.approx(4.0, abs=0.06)


def test_with_no_window_the_fit_stops_before_the_fading():
    result = fit(faded(smooth(), half_at=18.9))
    assert 18 < result.window.far < 18.8
    assert result.best.model == "single"


def test_one_stray_star_does_not_hide_the_catalogues_end():
    table = smooth().table
    table["mu"][0] = 23.0
    assert 19 < Selection().apply(Catalog.from_table(table)).window.far <= 19.5


def test_the_rr_lyrae_fade_near_90_kpc(shared):
    catalog = open_catalog(shared / "data/catalogs/ps1_rrab.csv", sigma_mu=0.065)
    for field in Field().off_plane(20), Field.of(Box((130, 250), (35, 55))):
        sample = Selection(field, Window.from_kpc(20, 130)).apply(catalog)
        assert 78 < sample.shorter_window.kpc[1] < 95
        assert Selection(field, Window.from_kpc(20, 80)).apply(catalog).shorter_window is None


def test_too_few_stars_and_missing_errors_are_refused():
    with pytest.raises(HalodashError, match="Too few stars to fit: the selection holds 0"):
        fit(smooth(), Circle(0, 0, 1))
    with pytest.raises(HalodashError, match="no distance errors"):
        fit(replace(smooth(), sigma_mu=None))


@pytest.fixture
def study():
    return Study.opening(Source(), Source().open())


def test_a_range_of_ra_reshapes_a_box_trims_a_circle_or_starts_afresh(study):
    assert study.with_ra_range((190, 220), (0, 9)).field == Field.of(Box((190, 220), (42, 44.7)))
    assert study.with_ra_range((340, 380), (0, 9)).field == Field.of(Box((340, 20), (0, 9)))
    circle = study.with_shape(None, Circle(220, 43, 9))
    twice = circle.with_ra_range((210, 215), (0, 9)).with_ra_range((200, 225), (0, 9))
    assert twice.field == circle.field & Box((200, 225))


def test_fields_are_added_renamed_and_deleted(study):
    added = study.with_new_field().renamed("Control")
    assert added.names == ["North", "Spring", "Fall", "Control"]
    assert added.without_field().fields == study.fields
    with pytest.raises(HalodashError, match="Another field"):
        added.renamed("Fall")
