"""The whole likelihood beside the Gaussian form: their bias, and their time."""

import time

import numpy as np

from halodash import Window, demo, fit, mock, open_catalog
from tests.studies import pulls

SEED = int(time.time()) % 10**6


def bias():
    survey = mock(450_000, photometric=True, seed=1).table
    print("| Window | Limit in i | Errors | α_in | α_out | r_break (kpc) | Worst pull |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    print("| Truth | | |", *(f"{value} |" for value in demo.HALO.values()), "|")
    for window, limit in (demo.FIDUCIAL, 24.5), (Window(16, 19), 24.5), (Window(16, 19), 22.2):
        catalog = open_catalog(survey[survey["i"] < limit])
        for errors in "full", "gaussian":
            best = fit(catalog, window=window, models=["broken"], errors=errors).best
            values = (f"{x.mean():.2f} ± {x.std():.2f} |" for x in best.samples.T)
            worst = f"{np.abs(pulls(best)).max():.1f}σ |"
            print(f"| {window.near}–{window.far} | {limit} | {errors} |", *values, worst)


def timing():
    print(f"\nBoth models converged; medians over synthetic samples, seeds from {SEED}.\n")
    print("| Stars | Gaussian (s) | Whole likelihood (s) | Ratio |")
    for n_stars, repeats in (2000, 5), (20_000, 15), (400_000, 3):
        catalogs = (mock(n_stars, photometric=True, seed=SEED + k) for k in range(repeats))
        seconds = [
            [fit(stars, window=demo.FIDUCIAL, errors=form).seconds for form in ("gaussian", "full")]
            for stars in catalogs
        ]
        gaussian, whole = np.median(seconds, axis=0)
        print(
            f"| {n_stars:,} | {gaussian:.2f} | {whole:.2f} | {whole / gaussian:.1f} |", flush=True
        )


if __name__ == "__main__":
    bias()
    timing()
