"""Checks of the science that the tests run small and `benchmarks.validation` runs in full."""

import numpy as np

from halodash import Field, Window, demo, fit, mock
from halodash.selection.selection import Selection
from tests import direct

FIELDS = {"narrow": demo.FIELDS["North"], "all sky": Field()}
FIGURE_5 = {"alpha_in": 1.0, "alpha_out": 4.0, "r_break": 20.0}


def likelihood_error(n_stars, field, sigma_mu, n_points=4):
    """The fast ln L's worst error, at the maximum and at draws that include a poor one."""
    halo = {"alpha_in": 2.5, "alpha_out": 4.5, "r_break": 25.0}
    catalog = mock(n_stars, "broken", halo, FIELDS[field], sigma_mu=sigma_mu, seed=n_stars)
    result = fit(catalog, window=demo.FIDUCIAL, max_steps=100)
    sample, worst = Selection(window=demo.FIDUCIAL).apply(catalog), 0.0
    for one in result.fits:
        ln_l = one.chain.ln_l.ravel()
        chosen = np.argsort(ln_l)[(np.linspace(0.01, 0.7, n_points - 1) * len(ln_l)).astype(int)]
        exact = direct.log_likelihood(sample, [one.best, *one.samples[chosen]])
        worst = max(worst, np.abs(exact - [one.max_log_likelihood, *ln_l[chosen]]).max())
    return worst


def figure_5_fit(seed):
    """Suzuki's section 2.4.5: the North field, 13 to 70 kpc, errors of 0.43 mag."""
    window = Window.from_kpc(13, 70)
    catalog = mock(20_000, "broken", FIGURE_5, window=window, seed=seed)
    return fit(catalog, window=window, models=["broken"], seed=seed)["broken"]


def coverage(seeds):
    """The share of Figure 5 mocks whose 68% interval holds the truth, by parameter."""
    fits = [figure_5_fit(seed) for seed in seeds]
    assert all(one.converged for one in fits)
    return {
        name: np.mean([one[name].lower <= truth <= one[name].upper for one in fits])
        for name, truth in FIGURE_5.items()
    }


def pulls(one):
    """How far a broken power law's fit is from Table 1, in its own standard deviations."""
    return (one.samples.mean(0) - list(demo.HALO.values())) / one.samples.std(0)
