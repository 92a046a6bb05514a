"""The contract that every model keeps, and the mocks that are drawn from them."""

import pickle

import numpy as np
import pytest
from scipy import stats

from halodash import Box, Circle, Field, HalodashError, Window, demo, fit, mock, open_catalog
from halodash.density.model import Model
from halodash.density.profiles import PROFILES
from halodash.maps.coverage import Coverage
from halodash.sky.frames import modulus_of
from tests import direct

LN_R = np.linspace(0, 5, 5001)


@pytest.mark.parametrize("name", PROFILES)
class TestEveryModel:
    def test_is_continuous(self, name):
        model = Model.named(name)
        assert np.abs(np.diff(np.log(model.density(model.vector({})[None], LN_R)))).max() < 0.02

    def test_reduces_to_a_single_power_law(self, name):
        model = Model.named(name)
        theta = model.vector({p.name: 3.0 for p in model.parameters if p.symbol == "α"})
        assert np.ptp(np.log(model.density(theta[None], LN_R)) + 3 * LN_R) < 1e-9

    def test_pickles(self, name):
        assert pickle.loads(pickle.dumps(Model.named(name))) == Model.named(name)

    def test_is_recovered_from_a_mock(self, name):
        catalog = mock(200_000, name, field=Field().off_plane(30), sigma_mu=(0.2, 0.5))
        samples = fit(catalog, window=demo.FIDUCIAL, models=[name]).best.samples
        assert (np.abs(samples.mean(0) - Model.named(name).vector({})) < 3 * samples.std(0)).all()


def test_a_mock_matches_plain_rejection_sampling():
    random, theta = np.random.default_rng(0), [2.0, 5.0, 20.0]
    field, window = Box((0, 180), (30, 90), "galactic"), Window(15.6, 18)
    sky = field.at(*random.random((2, 3_000_000)))
    mu_true, sigma = random.uniform(12, 21, len(sky)), random.uniform(0.1, 0.6, len(sky))
    weight = direct.intensity(mu_true, -direct.SUN @ sky.vectors("galactic"), theta)
    mu = random.normal(mu_true, sigma)
    seen = (random.random(len(sky)) * weight.max() < weight) & window.contains(mu)

    values = dict(zip(demo.HALO, theta, strict=True))
    drawn = mock(100_000, "broken", values, field, window, sigma_mu=(0.1, 0.6))
    pairs = [
        (drawn.mu, mu),
        (drawn.sigma_mu, sigma),
        (drawn.table["mu_true"], mu_true),
        (drawn.positions.to("galactic").lon, sky.lon),
    ]
    for ours, plain in pairs:
        assert stats.ks_2samp(ours, plain[seen]).pvalue > 1e-3


@pytest.mark.parametrize(
    "options",
    [
        {"n_stars": 0},
        {"n_stars": 10**9},
        {"parameters": {"q": 1}},
        {"parameters": {"r_break": 0}},
        {"sigma_mu": -1},
        {"field": Field.of(Circle(9, 9, 1)) - Circle(9, 9, 2)},
    ],
)
def test_an_impossible_mock_is_refused(options):
    with pytest.raises(HalodashError):
        mock(**options)


def test_the_demo_has_the_surveys_area_and_patches():
    coverage = open_catalog("demo").derived(Coverage.of)
    assert coverage.area(Field()) == pytest.approx(1100, rel=0.04)
    assert len(coverage.patches) == 3


@pytest.mark.parametrize(
    ("inside", "beside", "kpc"),
    [
        (Box((205, 215), (0, 4)), Box((165, 175), (0, 4)), (40, 60)),
        (Box((28, 38), (-1, 3)), Box((355, 5), (-1, 3)), (20, 30)),
        (Box((340, 350), (-1, 3)), Box((0, 10), (-1, 3)), (50, 100)),
        (Circle(153.26, -1.61, 0.3), Circle(158, -1.61, 0.3), (60, 100)),
    ],
    ids=["Sagittarius in Spring", "Sagittarius in Fall", "Pisces", "Sextans"],
)
def test_the_demo_has_structures_where_the_paper_finds_them(inside, beside, kpc):
    catalog = open_catalog("demo")
    window = Window(*modulus_of(kpc)).contains(catalog.mu)
    on, off = (np.sum(window & shape.contains(catalog.positions)) for shape in (inside, beside))
    assert on > 1.5 * off
