"""One tapped star: its row of the file, and its posterior in distance."""

from __future__ import annotations

from html import escape

import numpy as np
import panel as pn
from bokeh import models

from halodash.maps.stars import modulus_curves
from halodash.sky.frames import distance_of

from ..state import State
from ..text import Readout, line
from .plots import ACCENT, StagedView, pane, plot


class StarCard(StagedView):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._figure = plot("star", x_axis_label="Distance modulus μ (mag)", min_border=4)
        self._figure.yaxis.visible = False
        self._whole, self._gaussian = (
            models.ColumnDataSource({"x": [], "y": []}, name=f"star {name}")
            for name in ("posterior", "gaussian")
        )
        self._figure.varea("x", 0, "y", source=self._whole, color=ACCENT, alpha=0.6)
        self._figure.line("x", "y", source=self._gaussian, color="#888", line_dash="dashed")
        self._summary = Readout(margin=(0, 4))
        self._row = Readout(
            css_classes=["star-row"], margin=(0, 4), styles={"overflow": "auto", "flex": "1 1 0"}
        )
        state.watch(self._draw, "star", "catalog")

    def _draw(self) -> None:
        catalog, star = self._state.catalog, self._state.star
        if not self.changed("star", catalog, star):
            return
        self._figure.visible = star is not None
        if star is None:
            self._summary.html = line("Zoom in on the sky until single stars show, then tap one.")
            self._row.html = ""
            return
        grid, whole, gaussian = modulus_curves(catalog, star)
        for source, curve in (self._whole, whole), (self._gaussian, gaussian):
            source.data = {"x": [], "y": []} if curve is None else {"x": grid, "y": curve}
        peak = max((curve.max() for curve in (whole, gaussian) if curve is not None), default=1)
        self._figure.x_range.update(start=grid[0], end=grid[-1])
        self._figure.y_range.update(start=0, end=1.08 * peak)

        mu, row = catalog.mu[star], catalog.table[int(catalog.rows[star])]
        error = "" if catalog.sigma_mu is None else f" ± {catalog.sigma_mu[star]:.2f} (dashed)"
        self._summary.html = line(
            f"Row {row.index + 1:,}: {distance_of(mu):.1f} kpc, μ {mu:.2f}{error}"
        )
        cells = (
            (name, f"{row[name]:.8g}" if isinstance(row[name], np.floating) else str(row[name]))
            for name in row.colnames
        )
        lines = (f"<tr><td>{escape(name)}</td><td>{escape(text)}</td></tr>" for name, text in cells)
        self._row.html = f"<table>{''.join(lines)}</table>"

    def __panel__(self) -> pn.Column:
        curve = pn.Column(pane(self._figure), sizing_mode="stretch_width", height=140)
        return pn.Column(self._summary, curve, self._row, sizing_mode="stretch_both")
