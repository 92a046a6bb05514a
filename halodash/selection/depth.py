"""Where a catalogue's counts end or collapse, judged from its moduli alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from halodash.arrays import Floats
from halodash.selection.window import Window
from halodash.sky.frames import LN_DISTANCE_PER_MAG

_EDGE_STARS = 10  # the stars nearest an end, which give the density there
_EDGE_SURPRISE = 12  # stars missing past an end; chance leaves such a gap once in 2,600 times

# Published slopes within 150 kpc are below 6. Counts that turn and fall faster than this
# profile would are taken for incompleteness.
STEEPEST_HALO = 7.0
_MIN_GAIN = 6.0  # in ln L, of a turn in the counts over none
_BIN = 0.05
_MARGIN = 0.1  # fading is gradual, so it begins before the fitted turn


@dataclass(frozen=True)
class Extent:
    """The outermost stars at each end of a set of moduli, rising."""

    nearest: Floats
    furthest: Floats

    @classmethod
    def of(cls, mu: Floats) -> Extent:
        k = min(_EDGE_STARS, len(mu) - 1)
        ordered = np.partition(mu, [k, len(mu) - 1 - k])
        return cls(np.sort(ordered[: k + 1]), np.sort(ordered[-k - 1 :]))

    def cut(self, window: Window, max_gap: float = np.inf) -> tuple[float, float]:
        """The window's ends, each moved to the last star if the gap there is not chance.

        A gap that chance would leave is kept: it is evidence, and cutting it would bias the slope.
        """

        def ends_early(stars: Floats, gap: float) -> bool:
            return bool(gap > max_gap or gap * (len(stars) - 1) > _EDGE_SURPRISE * np.ptp(stars))

        first, last = float(self.nearest[0]), float(self.furthest[-1])
        return (
            first if ends_early(self.nearest, first - window.near) else window.near,
            last if ends_early(self.furthest, window.far - last) else window.far,
        )


def find_collapse(mu: Floats, window: Window) -> float | None:
    """The modulus at which to end `window` if the counts collapse before its far end.

    Those of `mu` that lie outside the window are ignored.
    """
    n_bins = max(int(np.ceil((window.far - window.near) / _BIN)), 10)
    counts, edges = np.histogram(mu, n_bins, window.mu)
    safe = None
    while (turn := _collapse_in(counts, edges)) is not None:
        safe = turn - _MARGIN
        kept = int(np.searchsorted(edges, safe + 1e-9)) - 1
        counts, edges = counts[: max(kept, 0)], edges[: max(kept, 0) + 1]
    return None if safe is None else float(np.floor(safe * 100) / 100)


def _collapse_in(all_counts: np.typing.NDArray[np.intp], edges: Floats) -> float | None:
    """Fit the far counts with two joined exponentials, and judge the outer one."""
    total = np.cumsum(all_counts)
    if len(all_counts) < 10 or total[-1] < 30:
        return None
    tail = edges[np.searchsorted(total, 0.98 * total[-1])]
    first = int(np.searchsorted(edges, tail - 1.5))
    counts, centres = all_counts[first:], (edges[first:-1] + edges[first + 1 :]) / 2
    turns = edges[first + 5 : -1]
    if len(turns) == 0:
        return None

    offset = centres - turns[:, None]
    design = np.stack([np.ones_like(offset), np.minimum(offset, 0), np.maximum(offset, 0)], -1)
    rates, covariances, ln_l = _poisson_regression(design, counts)
    *_, unbroken = _poisson_regression(np.stack([np.ones_like(offset), offset], -1)[:1], counts)
    best = int(np.argmax(ln_l))

    # Far from the Sun, dN/dmu goes as D^(3 - alpha).
    inner, outer = 3 - rates[best, 1:] / LN_DISTANCE_PER_MAG
    error = np.sqrt(covariances[best, 2, 2]) / LN_DISTANCE_PER_MAG
    steep = outer - min(2 * error, outer / 2) > STEEPEST_HALO and outer > inner + 3
    return float(turns[best]) if steep and ln_l[best] - unbroken[0] > _MIN_GAIN else None


def _poisson_regression(
    design: Floats, counts: np.typing.NDArray[np.intp]
) -> tuple[Floats, Floats, Floats]:
    """Coefficients, covariances and ln L of log-linear designs, shape (models, bins, terms)."""
    ridge = 1e-3 * np.eye(design.shape[-1])  # keeps the rate finite where the counts are all zero
    ln_mean = np.broadcast_to(np.log(counts + 0.5), design.shape[:2])
    for _ in range(25):
        mean = np.exp(ln_mean)
        covariances = np.linalg.inv(design.mT @ (design * mean[..., None]) + ridge)
        rates = covariances @ design.mT @ (mean * ln_mean + counts - mean)[..., None]
        ln_mean = np.minimum((design @ rates)[..., 0], 30)
    return rates[..., 0], covariances, (counts * ln_mean - np.exp(ln_mean)).sum(axis=1)
