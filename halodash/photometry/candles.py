"""Standard candles."""

import numpy as np

from halodash.arrays import Floats

BHB_SCATTER = 0.1  # mag, about the relation below


def bhb_magnitude(g_r: Floats) -> Floats:
    """M_g of blue horizontal branch stars from dereddened SDSS g - r (Deason et al. 2011).

    NaN outside -0.25 < g - r < 0, where the relation is not calibrated.
    """
    x = np.where((g_r > -0.25) & (g_r < 0), g_r, np.nan)
    return np.asarray(0.434 - 0.169 * x + 2.319 * x**2 + 20.449 * x**3 + 94.517 * x**4)
