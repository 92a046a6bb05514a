"""A density model: named parameters and a log density."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from halodash.arrays import Floats
from halodash.density.profiles import PROFILES, Profile
from halodash.errors import HalodashError
from halodash.inference.parameters import Parameter

DEFAULT_MODELS = ("single", "broken")


@dataclass(frozen=True)
class Model:
    """A spherical halo with a radial profile."""

    profile: type[Profile]

    @classmethod
    def named(cls, name: str) -> Model:
        profile = name.strip().lower().removesuffix("/spherical")
        if profile not in PROFILES:
            raise HalodashError(f"There is no model '{name}': choose from {', '.join(PROFILES)}.")
        return cls(PROFILES[profile])

    @property
    def name(self) -> str:
        return self.profile.name

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.profile.parameters

    def vector(self, values: Mapping[str, float]) -> Floats:
        """The parameter vector with these named values, and defaults for the rest."""
        known = {parameter.name: parameter for parameter in self.parameters}
        for name, value in values.items():
            if name not in known:
                raise HalodashError(
                    f"The {self.name} model has no parameter '{name}': it has {', '.join(known)}."
                )
            low, high = known[name].low, known[name].high
            if not (low <= value <= high and np.isfinite(value)) or (
                known[name].scan and not value
            ):
                raise HalodashError(f"{name} must lie between {low:g} and {high:g}, not {value:g}.")
        return np.array([values.get(name, known[name].start) for name in known], dtype=float)

    def density(self, theta: Floats, ln_r: Floats) -> Floats:
        """nu up to a constant, shape (k, *ln_r.shape), for parameter vectors of shape (k, p)."""
        columns = theta.T.reshape(theta.T.shape + (1,) * ln_r.ndim)
        ln_density = self.profile.log_density(ln_r, columns)
        return np.exp(ln_density, out=ln_density)
