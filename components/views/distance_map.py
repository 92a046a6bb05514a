"""The map in right ascension and distance. A box on it sets the RA range and the window."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import panel as pn
import panel_material_ui as pmui
from bokeh import models, palettes

from halodash.maps.coverage import Coverage
from halodash.maps.distance import band_image, contrast, field_image
from halodash.maps.grid import Image
from halodash.selection.depth import Depth
from halodash.selection.window import Window
from halodash.sky.frames import modulus_of
from halodash.study import Study

from ..state import State
from .plots import SELECTION, TOGGLE, MapPlot, StagedView, box_sides, on_drawn, pane

_SIZE = (560, 280)
_TITLES = {"contrast": "Density ÷ median at that D⊙", "density": "Stars per deg² per mag"}


class DistanceMap(StagedView):
    """The field's stars where it has any, and elsewhere those of the declinations in view."""

    def __init__(self, state: State, ra: models.Range1d) -> None:
        super().__init__()
        self._state = state
        self._plot = MapPlot("distance", self._draw, [ra])
        self.figure = self._plot.figure
        self.figure.xaxis.axis_label = "Right ascension (deg)"
        self.figure.yaxis.axis_label = "D⊙ (kpc)"
        self._outline = models.ColumnDataSource({key: [] for key in ("l", "r", "b", "t")})
        self.figure.quad(
            "l",
            "r",
            "t",
            "b",
            source=self._outline,
            fill_color=None,
            color=SELECTION,
            line_width=1.5,
        )
        self._scale = pmui.RadioButtonGroup(
            options={"Density": "density", "Contrast": "contrast"}, value="density", **TOGGLE
        )
        self._band: Image
        self._field: Image

        on_drawn(self.figure, self._drawn)
        self._scale.param.watch(lambda _: pn.io.hold()(self._draw)(), "value")
        state.watch(self._draw, "catalog", "study", "in_field", "dec_in_view", "dark")

    def _draw(self) -> None:
        state, plot = self._state, self._plot
        catalog, study = state.catalog, state.study
        if self.changed("catalog", state.subject):
            near, far = catalog.derived(Depth.of).window.kpc
            far = min(far, 1.3 * catalog.derived(Depth.of).complete.kpc[1])
            plot.look_at(
                catalog.derived(Coverage.of).extent("icrs").lon, (near, max(far, near + 1))
            )
        plot.colour(_TITLES[self._scale.value], palettes.Magma256, state.dark)
        if (grid := plot.grid((0, 2000), _SIZE)) is None:
            return
        if self.changed("band", catalog.positions, grid, state.dec_in_view):
            self._band = band_image(catalog, state.dec_in_view, grid)
        if self.changed("field", catalog.positions, grid, study.field):
            self._field = field_image(catalog, study.field, state.in_field, grid)
        if not self.changed("layers", self._band, self._field, study.window, self._scale.value):
            return

        columns = np.isfinite(self._field.values).any(axis=0)
        images = self._field, self._band
        if self._scale.value == "contrast":
            guide = self._band if np.isfinite(self._band.values).any() else self._field
            own, whole = (contrast(image, guide) for image in images)
        else:
            own, whole = (image.values for image in images)
        values = np.where(columns, own, whole)
        selected = np.outer(study.window.contains(modulus_of(grid.centres[1])), columns)
        plot.stretch(whole, (6, 96))
        plot.show("dim", self._band, values)
        plot.show("bright", self._band, np.where(selected, values, np.nan))

        ends = grid.x[0] + np.flatnonzero(np.diff(columns, prepend=0, append=0)) * grid.cell[0]
        bottom, top = (np.full(len(ends) // 2, kpc) for kpc in study.window.kpc)
        self._outline.data = {"l": ends[::2], "r": ends[1::2], "b": bottom, "t": top}

    def _drawn(self, geometry: dict[str, Any]) -> None:
        def change(study: Study) -> Study:
            near, far = box_sides(geometry, "y")
            study = study.with_ra_range(box_sides(geometry, "x"), self._state.dec_in_view)
            return replace(study, window=Window.from_kpc(max(near, 0), far))

        if geometry["type"] == "rect":
            self._state.edit("window", change)

    def __panel__(self) -> pn.Column:
        bar = pn.Row(pn.HSpacer(), self._scale, sizing_mode="stretch_width", margin=(0, 8))
        return pn.Column(bar, pane(self.figure), sizing_mode="stretch_both")
