"""The live corner plot: one Bokeh figure, in which each panel is a unit square."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
import panel as pn
import panel_material_ui as pmui
from bokeh import models

from halodash.arrays import Floats
from halodash.inference.corner import Corner
from halodash.inference.fit import Fit

from ..state import State
from .plots import ACCENT, TOGGLE, StagedView, plot

_SIDE = 0.95  # of a panel; the rest of its square is the gap
_COLUMNS = {
    "regions": ("xs", "ys", "alpha"),
    "bars": ("xs", "ys", "alpha"),
    "lines": ("xs", "ys", "alpha", "dash"),
    "labels": ("x", "y", "text", "anchor", "angle", "dx", "dy", "size"),
}
Rows = defaultdict[str, list[tuple[Any, ...]]]


class CornerPlot(StagedView):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._model = pmui.RadioButtonGroup(options=[], visible=False, **TOGGLE)
        self._figure = plot("corner", min_border=0, outline_line_width=0)
        self._figure.axis.visible = False
        self._sources = {
            name: models.ColumnDataSource({key: [] for key in keys}, name=f"corner {name}")
            for name, keys in _COLUMNS.items()
        }
        regions, bars, lines, labels = self._sources.values()
        fill = {"fill_color": ACCENT, "fill_alpha": "alpha", "line_color": ACCENT}
        self._figure.multi_polygons("xs", "ys", source=regions, line_width=0.8, **fill)
        self._figure.patches("xs", "ys", source=bars, **fill | {"line_color": None})
        self._lines = self._figure.multi_line(
            "xs", "ys", source=lines, line_alpha="alpha", line_dash="dash"
        ).glyph
        self._labels = self._figure.text(
            "x", "y", "text", "angle", "dx", "dy", source=labels, anchor="anchor"
        ).glyph
        self._labels.text_font_size = {"field": "size"}
        self._model.param.watch(lambda _: pn.io.hold()(self._draw)(), "value")
        state.watch(self._draw, "snapshot", "dark", "study", "fitting")

    def _draw(self) -> None:
        state, snapshot = self._state, self._state.snapshot
        self._lines.line_color = self._labels.text_color = "#e8e8e8" if state.dark else "#222222"
        self._labels.text_alpha = 0.45 if state.fit_is_stale else 1.0
        if snapshot:
            fits = sorted(snapshot.result.fits, key=lambda fit: len(fit.parameters))
            options = {fit.model.capitalize(): fit.model for fit in fits}
            if options != self._model.options:
                self._model.param.update(
                    options=options, value=fits[-1].model, visible=len(fits) > 1
                )
        model = self._model.value
        if not self.changed("corner", snapshot, model, state.fitting, state.fit_is_stale):
            return
        rows: Rows = defaultdict(list)
        if snapshot and model in snapshot.corners:
            fit = snapshot.result[model]
            _panels(
                rows, fit, snapshot.corners[model], 0.4 if state.fit_is_stale or fit.doubt else 1.0
            )
            n = len(fit.parameters)
            status = "1, 2 and 3σ contours\n" * (n > 1) + "median, 68% interval"
            if fit.doubt:
                status = "not a measurement:\nthe stars are incomplete"
            elif not fit.converged:
                status = "sampling…" if state.fitting else "not converged"
            rows["labels"].append(
                (n - 1 + _SIDE, n - 1 + _SIDE, status, "top_right", 0, -4, 4, "11px")
            )
            self._figure.x_range.update(start=-0.17 * n, end=n)
            self._figure.y_range.update(start=-0.14 * n, end=n)
        for name, keys in _COLUMNS.items():
            self._sources[name].data = {
                key: [row[k] for row in rows[name]] for k, key in enumerate(keys)
            }

    def __panel__(self) -> pn.Column:
        return pn.Column(
            pn.Row(pn.HSpacer(), self._model, sizing_mode="stretch_width", margin=(0, 8)),
            pn.pane.Bokeh(self._figure, sizing_mode="stretch_both", min_height=220, margin=4),
            sizing_mode="stretch_both",
            styles={"max-height": "420px"},
        )


def _panels(rows: Rows, fit: Fit, corner: Corner, strength: float) -> None:
    n = len(fit.parameters)

    def place(column: int, row: int, x: Any, y: Any) -> tuple[Floats, Floats]:
        return (
            (column + _SIDE * np.asarray(x)).astype(np.float32),
            (n - 1 - row + _SIDE * np.asarray(y)).astype(np.float32),
        )

    def draw(column: int, row: int, x: Any, y: Any, alpha: float, dash: str = "solid") -> None:
        rows["lines"].append((*place(column, row, x, y), alpha * strength, dash))

    def label(at: tuple[Floats, Floats], text: str, anchor: str, *style: Any) -> None:
        rows["labels"].append((float(at[0]), float(at[1]), text, anchor, *style))

    for (column, row), levels in corner.contours.items():
        for regions, alpha in zip(levels, (0.14, 0.3, 0.7), strict=True):
            rings = [[place(column, row, *ring.T) for ring in region] for region in regions]
            xs, ys = ([[ring[k].tolist() for ring in region] for region in rings] for k in (0, 1))
            rows["regions"].append((xs, ys, alpha * strength))

    for k, parameter in enumerate(fit.parameters):
        low, high = corner.ranges[k]
        heights = np.pad(np.repeat(corner.histograms[k], 2), 1) * (0.92 if n > 1 else 0.8)
        edges = np.repeat(np.linspace(0, 1, len(heights) // 2), 2)
        rows["bars"].append((*place(k, k, edges, heights), 0.55 * strength))
        estimate = fit[parameter.name]
        marks = [(estimate.lower, "dashed"), (estimate.median, "solid"), (estimate.upper, "dashed")]
        if estimate.status in ("upper limit", "lower limit", "unconstrained"):
            marks = [] if estimate.limit is None else [(estimate.limit, "dotted")]
        for mark, dash in marks:
            draw(k, k, [(mark - low) / (high - low)] * 2, [0, heights.max()], 0.8, dash)

        for row in range(k, n):
            draw(k, row, [0, 1, 1, 0, 0], [0, 0, 1, 1, 0], 0.5)
        for tick, text in _ticks(low, high):
            for row in range(k, n):
                draw(k, row, [tick] * 2, [0, 0.015 * n], 0.7)
            for column in range(k):
                draw(column, k, [0, 0.015 * n], [tick] * 2, 0.7)
            label(place(k, n - 1, tick, 0), text, "top_center", 0, 0, 4, "10px")
            if k:
                label(place(0, k, 0, tick), text, "center_right", 0, -4, 0, "10px")

        # Bokeh's plain text has no subscripts, so the name is set in pieces.
        pieces = [
            (parameter.symbol, "bottom_right", -6, 0, "14px"),
            (
                parameter.subscript + f"  ({parameter.unit})" * bool(parameter.unit),
                "bottom_left",
                -6,
                2,
                "10px",
            ),
        ]
        for text, anchor, along, down, size in pieces:
            label(place(k, n - 1, 0.45, 0), text, anchor, 0, along, 34 + down, size)
            if k:
                label(place(0, k, 0, 0.45), text, anchor, np.pi / 2, down - 36, -along, size)


def _ticks(low: float, high: float) -> list[tuple[float, str]]:
    """Two to four round values, as fractions of the range and as text."""
    scale = 10 ** np.floor(np.log10((high - low) / 4))
    step = next(scale * m for m in (1, 2, 3, 5, 10) if (high - low) / (scale * m) <= 4)
    places = max(-int(np.floor(np.log10(step) + 1e-9)), 0)
    values = np.arange(np.ceil(low / step), high / step) * step
    ticks = [((v - low) / (high - low), f"{v:.{places}f}".replace("-", "−")) for v in values]
    return [(at, text) for at, text in ticks if at < 0.9]
