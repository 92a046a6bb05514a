"""Fit density models to a sample."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from halodash.density.likelihood import DensityLikelihood
from halodash.density.model import DEFAULT_MODELS, Model
from halodash.density.terms import Terms
from halodash.errors import HalodashError
from halodash.inference.comparison import Comparison, run_fits
from halodash.inference.optimiser import maximise
from halodash.inference.parameters import Posterior
from halodash.inference.sampler import MAX_STEPS
from halodash.selection.selection import Errors, Sample, Selection
from halodash.selection.window import Window
from halodash.sky.frames import Sun
from halodash.sky.notation import format_field

_threads = ThreadpoolController()


@dataclass(frozen=True, eq=False)
class HaloResult(Comparison):
    """A comparison of density models, with the selection and settings that made it."""

    catalog: str
    synthetic: bool
    where: str
    errors: Errors
    selection: Selection
    window: Window
    shorter_window: Window | None
    notes: tuple[str, ...]
    doubts: tuple[str, ...]
    sun: Sun
    seed: int
    seconds: float

    @property
    def n_stars(self) -> int:
        return self.fits[0].n_stars

    @property
    def verdict(self) -> str:
        if self.shorter_window:
            return "No model is preferred: the far end of the window is probably incomplete."
        return super().verdict

    @property
    def warnings(self) -> list[str]:
        return [*self.doubts, *super().warnings]

    def to_dict(self) -> dict[str, Any]:
        """What `halodash fit --json` prints."""

        def described(window: Window | None) -> dict[str, Any] | None:
            return {"mu": list(window.mu), "distance": list(window.kpc)} if window else None

        return {
            "halodash": version("halodash"),
            "catalog": self.catalog,
            "synthetic": self.synthetic,
            "n_stars": self.n_stars,
            "seconds": self.seconds,
            "seed": self.seed,
            "sun": asdict(self.sun),
            "field": format_field(self.selection.field),
            "where": self.where,
            "errors": self.errors,
            "requested_window": described(self.selection.window),
            "window": described(self.window),
            "shorter_window": described(self.shorter_window),
            "notes": list(self.notes),
        } | super().to_dict()

    def __str__(self) -> str:
        label = " (synthetic)" if self.synthetic else ""
        lines = [f"{self.catalog}{label}: {self.n_stars:,} stars, {self.window}"]
        for fit in self.fits:
            values = ", ".join(f"{name} {estimate}" for name, estimate in fit.estimates.items())
            lines.append(f"{fit.model}: ΔBIC {self.delta_bic(fit):.1f}, {values}")
        return "\n".join(filter(None, [*lines, self.verdict, *self.notes, *self.warnings]))


def fit_sample(
    sample: Sample,
    models: Sequence[str] = DEFAULT_MODELS,
    seed: int = 0,
    sun: Sun | None = None,
    max_steps: int = MAX_STEPS,
) -> Iterator[HaloResult]:
    """Yield the result as it stands, the last one finished. Stop iterating to cancel."""
    started = time.perf_counter()
    sun = sun or Sun()
    if not models:
        raise HalodashError("Choose at least one model.")
    if not 0 <= seed < 2**32:
        raise HalodashError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    if not 10 <= max_steps <= 10 * MAX_STEPS:
        raise HalodashError(f"A chain's limit must be from 10 to {10 * MAX_STEPS:,} steps.")
    distinct = dict.fromkeys(Model.named(name) for name in models)
    # The matrices are small: more threads only add waits, and change the order of the sums.
    with _threads.limit(limits=1):
        terms = Terms.of(sample, sun)
        likelihoods = [DensityLikelihood(model, terms) for model in distinct]
        for fits in run_fits(likelihoods, seed, max_steps):
            if sample.shorter_window:
                fits = tuple(replace(fit, doubt="incomplete") for fit in fits)
            yield HaloResult(
                fits=fits,
                catalog=sample.catalog,
                synthetic=sample.synthetic,
                where=sample.where,
                errors="full" if sample.light else "gaussian",
                selection=sample.selection,
                window=sample.window,
                shorter_window=sample.shorter_window,
                notes=sample.notes,
                doubts=sample.warnings,
                sun=sun,
                seed=seed,
                seconds=time.perf_counter() - started,
            )


def quick_slope(sample: Sample, sun: Sun | None = None) -> tuple[float, float | None]:
    """The best single slope and its error from the curvature; no error at the prior's edge."""
    posterior = Posterior(DensityLikelihood(Model.named("single"), Terms.of(sample, sun or Sun())))
    ridge = maximise(posterior)
    spread = float(np.sqrt(ridge.covariances[0, 0, 0]))
    (alpha,), (above,) = posterior.values(np.array([ridge.best, ridge.best + spread]))
    return float(alpha), float(above - alpha) if spread < ridge.best[0] < 1 - spread else None
