"""Dereddened photometry in two bands."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from halodash.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class PhotometryOptions:
    """What a file may not say of itself.

    `ebv` is E(B-V) for all stars, or the path of a HEALPix map of it. It applies only to
    magnitudes that are not yet dereddened, and wins over the file's own extinction columns.
    """

    system: str | None = None
    bands: tuple[str, str] = ("g", "i")
    ebv: float | Path | None = None


@dataclass(frozen=True, eq=False)
class Photometry:
    """Dereddened magnitudes in a bluer and a redder band, their errors, and what was taken off.

    Errors are None if the file has none. Extinctions are zero if the file does not give them.
    """

    system: str | None
    bands: tuple[str, str]
    blue: Floats
    red: Floats
    blue_error: Floats | None
    red_error: Floats | None
    blue_extinction: Floats
    red_extinction: Floats

    @property
    def colour(self) -> Floats:
        return self.blue - self.red

    def __getitem__(self, index: slice | Indices | Mask) -> Photometry:
        arrays = {
            k: v[index]
            for k, v in vars(self).items()
            if k.startswith(("blue", "red")) and v is not None
        }
        return replace(self, **arrays)
