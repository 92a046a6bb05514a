"""Magnitude and fractional error against distance, with the complete range marked."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import panel as pn
import panel_material_ui as pmui
from bokeh import models, palettes

from halodash.arrays import spaced
from halodash.maps.colours import against_distance, diagram
from halodash.selection.depth import Depth
from halodash.selection.window import Window

from ..state import State
from ..text import Readout, line
from .plots import ImagePlot, StagedView, box_sides, on_drawn, pane

_SIZE = (360, 240)


class Completeness(StagedView):
    """Suzuki's Figure 4, for the field's stars. A drawn box sets the window."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        distance = [models.Range1d()]
        self._plots = [
            ImagePlot(name, self.draw, distance, compact=True) for name in ("magnitudes", "errors")
        ]
        self._incomplete = models.ColumnDataSource({"x0": [], "x1": []})
        for image in self._plots:
            image.figure.vstrip("x0", "x1", source=self._incomplete, color="#e69f00", alpha=0.15)
            on_drawn(image.figure, self._drawn)
        self._adopt = pmui.Button(
            label="Use as the window", size="small", variant="outlined", margin=(4, 8)
        )
        self._adopt.on_click(lambda _: self._set(state.catalog.derived(Depth.of).complete.kpc))
        self._caption = Readout(align="center")
        state.watch(self.draw, "catalog", "study", "dark", "showing")

    def draw(self) -> None:
        state, catalog = self._state, self._state.catalog
        if state.showing != "stars":
            return
        depth = catalog.derived(Depth.of)
        if self.changed("frame", state.subject, catalog.sigma_mu is None):
            _, red, error = against_distance(
                catalog, np.arange(len(catalog))[spaced(len(catalog), 10**5)]
            )
            band = catalog.photometry.bands[1] + "₀" if catalog.photometry else ""
            bright, faint = np.nanpercentile(red, [0, 100]) if catalog.photometry else (15, 25)
            views = (faint + 0.3, bright - 0.3), (0, 1.3 * np.nan_to_num(error).max() + 0.01)
            for image, y, label in zip(
                self._plots, views, [f"{band} (mag)", "σ / D⊙"], strict=True
            ):
                image.look_at((0, min(depth.window.kpc[1], 2 * depth.complete.kpc[1])), y)
                image.label("D⊙ (kpc)", label)
        self._plots[0].figure.visible = catalog.photometry is not None
        self._plots[1].figure.visible = catalog.sigma_mu is not None
        near, far = depth.complete.kpc
        if self.changed("complete", near, far):
            self._incomplete.data = {"x0": [-1e3, far], "x1": [near, 1e4]}
            self._caption.html = line(f"Complete from {near:.1f} to {far:.1f} kpc (unshaded).")

        grids = [image.grid((-100, 100), _SIZE) for image in self._plots]
        for image in self._plots:
            image.colour("", palettes.Magma256, state.dark)
        if self.changed("images", catalog, state.study.selection, grids):
            distance, *field = against_distance(catalog, state.in_field)
            chosen, *selected = against_distance(catalog, state.selected)
            for image, grid, values, chosen_y in zip(
                self._plots, grids, field, selected, strict=True
            ):
                if grid:
                    whole, bright_part = diagram(distance, values, (chosen, chosen_y), grid)
                    image.stretch(whole.values, (10, 99.9))
                    image.show("dim", whole)
                    image.show("bright", whole, bright_part)

    def _set(self, kpc: tuple[float, float]) -> None:
        self._state.edit("window", lambda study: replace(study, window=Window.from_kpc(*kpc)))

    def _drawn(self, geometry: dict[str, Any]) -> None:
        near, far = box_sides(geometry, "x")
        self._set((max(near, 0), far))

    def __panel__(self) -> pn.Column:
        return pn.Column(
            pn.Row(self._caption, self._adopt, sizing_mode="stretch_width"),
            pn.Row(*(pane(image.figure) for image in self._plots), sizing_mode="stretch_both"),
            sizing_mode="stretch_both",
        )
