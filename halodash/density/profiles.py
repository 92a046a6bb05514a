"""Radial density profiles. A new subclass of `Profile` is a new model everywhere."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from halodash.arrays import Floats
from halodash.inference.parameters import Parameter

PROFILES: dict[str, type[Profile]] = {}


def slope(name: str, subscript: str, start: float) -> Parameter:
    """A slope. Without an upper bound, as in Suzuki, a broken law's posterior is improper."""
    return Parameter(name, "α", subscript, 0.0, 20.0, start)


def radius(name: str, subscript: str, start: float) -> Parameter:
    """A feature's radius. The likelihood narrows its prior to the radii that the sample probes."""
    return Parameter(name, "r", subscript, 0.0, np.inf, start, unit="kpc", scan=True)


class Profile(ABC):
    """ln nu(r), up to a constant. Each parameter's `start` is also its default in a mock."""

    name: ClassVar[str]
    parameters: ClassVar[tuple[Parameter, ...]]

    def __init_subclass__(cls) -> None:
        PROFILES[cls.name] = cls

    @staticmethod
    @abstractmethod
    def log_density(ln_r: Floats, theta: Floats) -> Floats:
        """A new array. `theta` unpacks to the parameters, which broadcast against `ln_r` (kpc)."""


class SinglePowerLaw(Profile):
    """nu = r^-alpha (Suzuki eq. 40). The default is from that paper's Table 1."""

    name = "single"
    parameters = (slope("alpha", "", 4.53),)

    @staticmethod
    def log_density(ln_r: Floats, theta: Floats) -> Floats:
        (alpha,) = theta
        return np.asarray(-alpha * ln_r)


class BrokenPowerLaw(Profile):
    """Slopes alpha_in and alpha_out, joined at r_break (Suzuki eq. 41; defaults from Table 1)."""

    name = "broken"
    parameters = (
        slope("alpha_in", "in", 3.28),
        slope("alpha_out", "out", 4.76),
        radius("r_break", "break", 17.4),
    )

    @staticmethod
    def log_density(ln_r: Floats, theta: Floats) -> Floats:
        alpha_in, alpha_out, r_break = theta
        past_break = ln_r - np.log(r_break)
        past_break *= np.where(past_break > 0, -alpha_out, -alpha_in)
        return np.asarray(past_break)
