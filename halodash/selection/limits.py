"""The range of modulus over which each star would have stayed in its catalogue."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from halodash.arrays import Floats, Indices
from halodash.catalog.catalog import Catalog
from halodash.catalog.photometry import Photometry
from halodash.photometry.tracers import PhotometricCatalog
from halodash.selection.extent import Extent
from halodash.selection.window import Window

_FEW = 2  # per cent of the stars, such as those behind a dust cloud
_SOME_STARS = 500
_MARGIN = 0.3  # mag; more than another star's magnitude at a modulus can pass those sampled


@dataclass(frozen=True, eq=False)
class Reach:
    """Each star's nearest and furthest modulus within a window."""

    near: Floats
    far: Floats

    @classmethod
    def of(cls, catalog: Catalog, stars: Indices, window: Window) -> Reach | None:
        """None if no cut or magnitude limit narrows `window` for any of `stars`."""
        found = [] if catalog.mu_limits is None else [catalog.mu_limits[stars].T]
        if isinstance(catalog, PhotometricCatalog):
            found.append(_from_magnitudes(catalog, stars, window))
        near = np.max([np.maximum(ends[0], window.near) for ends in found] or [window.near], axis=0)
        far = np.min([np.minimum(ends[1], window.far) for ends in found] or [window.far], axis=0)
        return cls(near, far) if near.max() > window.near or far.min() < window.far else None

    @property
    def common(self) -> tuple[float, float]:
        """The range that the stars share, but for a few that would narrow it much."""
        near, far = np.percentile(self.near, 100 - _FEW), np.percentile(self.far, _FEW)
        return float(min(self.near.max(), near + 0.2)), float(max(self.far.min(), far - 0.2))


def _bands(light: Photometry) -> list[Floats]:
    """A survey's limit may be in either band, before or after dereddening."""
    observed = light.red + light.red_extinction, light.blue + light.blue_extinction
    return [light.red, light.blue, *observed]


def _magnitude_ranges(catalog: PhotometricCatalog) -> list[Window]:
    return [Window(band.min() - 1e-9, band.max() + 1e-9) for band in _bands(catalog.photometry)]


def _from_magnitudes(catalog: PhotometricCatalog, stars: Indices, window: Window) -> Floats:
    """Near and far moduli, shape (2, n), from the cuts and from where the file's magnitudes end."""
    light = catalog.photometry[stars]
    some = slice(None, None, 1 + len(stars) // _SOME_STARS)
    needed = np.array([catalog.magnitude_at(mu, stars[some]) for mu in window.mu])
    outermost = np.nanmin(needed) - _MARGIN, np.nanmax(needed) + _MARGIN
    limits = np.tile(np.reshape(outermost, (2, 1)), len(stars))
    if catalog.magnitude_limits is not None:
        limits = np.clip(catalog.magnitude_limits[stars].T, *outermost)

    for band, whole in zip(_bands(light), catalog.derived(_magnitude_ranges), strict=True):
        redder = band - light.red
        bright, faint = Extent.of(band).cut(whole)  # a patch can be shallower than the catalogue
        np.maximum(limits[0], bright - redder, out=limits[0])
        np.minimum(limits[1], faint - redder, out=limits[1])

    moduli = np.tile([[-np.inf], [np.inf]], len(stars))
    for k in 0, 1:
        bites = np.abs(limits[k] - outermost[k]) > 1e-6
        moduli[k, bites] = catalog.modulus_at(limits[k, bites], stars[bites])
    return np.where(np.isnan(moduli), catalog.mu[stars], moduli)
