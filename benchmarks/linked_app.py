"""The stock way to link three views, as a baseline: `hv.link_selections` over `rasterize`."""

import os

import holoviews as hv
import pandas as pd
import panel as pn
from holoviews.operation import histogram
from holoviews.operation.datashader import rasterize

hv.extension("bokeh")
stars = pd.read_parquet(os.environ["CATALOG"], columns=["ra", "dec", "mu"])
stars["distance"] = 10 ** (stars["mu"] / 5 - 2)
data = hv.Dataset(stars)


def named(name):
    def hook(plot, _):
        plot.state.name = name

    return {"hooks": [hook], "width": 640, "height": 330}


sky = rasterize(hv.Points(data, ["ra", "dec"], [])).opts(**named("sky"))
distance = rasterize(hv.Points(data, ["ra", "distance"], [])).opts(**named("distance"))
counts = histogram(data, dimension="mu", num_bins=60).opts(**named("counts"))
pn.panel(hv.link_selections((sky + distance + counts).cols(2))).servable()
