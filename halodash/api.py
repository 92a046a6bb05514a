"""The functions that a notebook, the command line and the dashboard share."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike

from halodash import demo
from halodash.catalog.catalog import Catalog
from halodash.density.fitting import HaloResult, fit_sample
from halodash.density.model import DEFAULT_MODELS, Model
from halodash.inference.sampler import MAX_STEPS
from halodash.mocks import draw_mock
from halodash.selection.selection import Selection
from halodash.selection.window import Window
from halodash.sky.field import Field
from halodash.sky.frames import Sun
from halodash.sky.shapes import Shape
from halodash.study import Source


def open_catalog(
    source: str | PathLike[str],
    *,
    columns: Mapping[str, str] | None = None,
    sigma_mu: float | None = None,
) -> Catalog:
    """Read a catalogue file, or make the synthetic survey if `source` is "demo".

    `columns` maps roles to column names, overruling those recognised. `sigma_mu` gives every star
    that error in modulus, in place of any in the file.
    """
    return Source.named(source, columns or {}, sigma_mu).open()


def fit(
    catalog: Catalog,
    field: Field | Shape | None = None,
    window: Window | None = None,
    *,
    models: Sequence[str] = DEFAULT_MODELS,
    seed: int = 0,
    sun: Sun | None = None,
    max_steps: int = MAX_STEPS,
    progress: Callable[[HaloResult], None] | None = None,
) -> HaloResult:
    """Fit and compare density models on the stars in a field and a window.

    The default is the whole sky and every distance at which the counts hold up; for the demo it
    is the North field and the fiducial window. `progress` is called with each partial result.
    """
    started = time.perf_counter()
    if catalog.name == demo.NAME:
        field, window = field or demo.FIELDS["North"], window or demo.FIDUCIAL
    sample = Selection(Field.of(field or Field()), window).apply(catalog)
    names = [models] if isinstance(models, str) else models
    for result in fit_sample(sample, names, seed, sun, max_steps):
        if progress:
            progress(result)
    return replace(result, seconds=time.perf_counter() - started)


def mock(
    n_stars: int = 20_000,
    model: str = "broken",
    parameters: Mapping[str, float] | None = None,
    field: Field | Shape | None = None,
    window: Window | None = None,
    *,
    sigma_mu: float | tuple[float, float] = 0.43,
    seed: int = 0,
    sun: Sun | None = None,
) -> Catalog:
    """A synthetic catalogue of a smooth halo, observed in a field and a window.

    The defaults are the demo's North field, its fiducial window and Suzuki's Table 1. A pair for
    `sigma_mu` draws each star's error uniformly between the two.
    """
    errors = sigma_mu if isinstance(sigma_mu, tuple) else (sigma_mu, sigma_mu)
    halo, region = Model.named(model), Field.of(field or demo.FIELDS["North"])
    window = window or demo.FIDUCIAL
    table = draw_mock(n_stars, halo, parameters or {}, region, window, errors, seed, sun or Sun())
    return Catalog.from_table(table, "mock")
