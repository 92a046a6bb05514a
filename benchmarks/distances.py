"""Turn-off distances per second, beside Suzuki's windowed grid (eqs. 11-19) in NumPy.

The baseline has the paper's 12 ages, 12 metallicities and 200 moduli, and about as many points on
each isochrone as a PARSEC file has. It applies eq. 14's window in colour before it builds the grid
in modulus.
"""

import time

import numpy as np

from halodash.photometry.distances import COLOUR_BOX, REACH, Estimator
from halodash.photometry.isochrones import load_isochrones
from halodash.photometry.population import Population, Priors

STARS, BASELINE_STARS = 5_000_000, 2000
MODULI = np.linspace(10, 22.5, 200)


def papers_grid(isochrones, priors):
    """Colour, magnitude and weight of each point."""
    ages, metallicities = np.linspace(8, 13.5, 12), np.linspace(-2.1, -1, 12)
    tracks = isochrones.grid(ages, metallicities, slice(None, None, 28))
    mass, colour, magnitude = np.moveaxis(tracks, 2, 0)
    prior = np.exp(
        priors.log_metallicity_prior(metallicities)[:, None] + priors.log_age_prior(ages)
    )
    weight = mass[..., :-1] ** -priors.imf_slope * np.diff(mass) * prior[..., None]
    return colour[..., :-1].ravel(), magnitude[..., :-1].ravel(), weight.ravel()


def windowed(grid, colour, red, sg, si):
    """One star's mean modulus and its error."""
    c, magnitude, prior = grid
    near = np.flatnonzero(abs(colour - c) <= REACH * np.hypot(sg, si))
    residual = red - magnitude[near, None] - MODULI
    point, node = np.nonzero(abs(residual) <= REACH * si)
    d_c, d_i = colour - c[near[point]], residual[point, node]
    weight = prior[near[point]] * np.exp(-(((d_c + d_i) / sg) ** 2 + (d_i / si) ** 2) / 2)
    mean = np.average(MODULI[node], weights=weight)
    return mean, np.sqrt(np.average((MODULI[node] - mean) ** 2, weights=weight))


def timed(work, repeats=3):
    """The result, and the least of several wall times."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return result, min(seconds)


def main():
    rng = np.random.default_rng(0)
    red = rng.uniform(19, 24.5, STARS)
    error = np.hypot(0.005, 0.05 * 10 ** (0.4 * (red - 24.5)))
    stars = (rng.uniform(*COLOUR_BOX, STARS), red, 0.8 * error, error)

    isochrones, priors = load_isochrones(None, "hsc"), Priors()
    population, building = timed(lambda: Population.of(isochrones, priors))
    estimator, tabulating = timed(lambda: Estimator(population))
    (mu, _), modulus = timed(lambda: estimator.modulus(*stars))
    _, moments = timed(lambda: estimator.moments(*stars))
    grid, few = papers_grid(isochrones, priors), np.array(stars)[:, :BASELINE_STARS].T
    coarse, baseline = timed(lambda: np.array([windowed(grid, *star) for star in few]), 1)

    slow = BASELINE_STARS / baseline
    print("| Method | Stars | Stars a second | Ratio |")
    print("| --- | ---: | ---: | ---: |")
    for name, count, rate in [
        ("The paper's windowed grid", BASELINE_STARS, slow),
        ("Tables: modulus", STARS, STARS / modulus),
        ("Tables: modulus, age and metallicity", STARS, STARS / moments),
    ]:
        print(f"| {name} | {count:,} | {rate:,.0f} | {rate / slow:,.0f} |")
    difference = np.median(abs(coarse[:, 0] - mu[:BASELINE_STARS]))
    print(f"\nSet-up: {building:.2f} s for the population and {tabulating:.2f} s for the tables.")
    print(f"The two methods' moduli differ by a median of {difference:.3f} mag.")


if __name__ == "__main__":
    main()
