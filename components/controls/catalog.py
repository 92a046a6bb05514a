"""Choose or upload a catalogue, and correct its columns."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

import panel as pn
import panel_material_ui as pmui

from halodash.catalog.files import SUFFIXES
from halodash.catalog.roles import RIVALS, ROLES, assign_roles
from halodash.errors import HalodashError
from halodash.sky.notation import parse_number
from halodash.source import Source

from ..library import MAX_UPLOAD_BYTES, catalogs_in, store_upload
from ..state import State
from ..text import Readout, line
from .widgets import COMPACT, LEFT, RIGHT, Controls, folded, heading

_DEMO = "Demo survey (synthetic)"
_NONE = "(none)"


class CatalogControls(Controls):
    def __init__(self, state: State, data_dir: Path, launched: Source) -> None:
        super().__init__(state)
        self._data_dir, self._launched = data_dir, launched
        self._sources: dict[str, Source] = {}
        self._list()
        self._choice = pmui.Select(label="Catalogue", **COMPACT)
        self._upload = pmui.FileInput(
            label="Upload",
            uploaded_label="Upload",
            accept=",".join([*SUFFIXES, ".gz"]),
            max_file_size=MAX_UPLOAD_BYTES,
            variant="outlined",
            align="center",
            **RIGHT | {"sizing_mode": None, "width": 96},
        )
        self._sigma = pmui.TextInput(label="Error in μ (mag)", **LEFT)
        self._status = Readout()
        self._roles = {
            name: pmui.Select(label=role.label, **COMPACT) for name, role in ROLES.items()
        }
        self._columns = folded("Columns", *self._roles.values())

        self.on_input(self._choice, lambda name: state.open(self._sources[name]))
        self.on_input(self._upload, self._uploaded)
        self.on_input(self._sigma, self._set_error)
        for role, select in self._roles.items():
            self.on_input(select, partial(self._set_role, role))
        self._choice.param.watch(lambda _: self._refresh(), "dropdown_open")
        self.follow(self._show, "catalog", "opening", "problems")

    @property
    def _source(self) -> Source:
        return self._state.opening or self._state.study.source

    def _list(self) -> None:
        files = {name: Source(path) for name, path in catalogs_in(self._data_dir).items()}
        if path := self._launched.path:
            same = (name for name, file in files.items() if file.path == path.resolve())
            files[next(same, f"{path.name} (given at launch)")] = self._launched
        self._sources = {_DEMO: Source()} | files

    def _refresh(self) -> None:
        self._list()
        self._choice.options = list(self._sources)

    def _uploaded(self, content: bytes | None) -> None:
        if content is not None:
            try:
                path = store_upload(self._data_dir, self._upload.filename, content)
                self._list()
                self._state.open(Source(path))
            except HalodashError as error:
                self._state.report("catalog", str(error))
            self._upload.clear()

    def _set_error(self, text: str) -> None:
        try:
            self._state.open(replace(self._source, sigma_mu=parse_number(text) if text else None))
        except HalodashError as error:
            self._state.report("catalog", str(error))

    def _set_role(self, role: str, column: str) -> None:
        kept = {r: name for r, name in self._source.columns if r not in RIVALS[role]}
        columns = kept | {role: "" if column == _NONE else column}
        sigma_mu = None if role.startswith("sigma") else self._source.sigma_mu
        self._state.open(Source(self._source.path, tuple(columns.items()), sigma_mu))

    def _show(self) -> None:
        state, source = self._state, self._source
        names = {listed.path: name for name, listed in self._sources.items()}
        self._choice.param.update(options=list(self._sources), value=names.get(source.path, _DEMO))
        self._sigma.value = "" if source.sigma_mu is None else f"{source.sigma_mu:g}"
        failed = "catalog" in state.problems
        if state.opening and not failed:
            self._status.html = line(f"Reading {source.name}…")
            return

        lacking = not state.opening and state.catalog.sigma_mu is None
        self._sigma.param.update(
            error_state=lacking, placeholder="e.g. 0.43" if lacking else "each star's own"
        )
        if state.opening:
            self._status.html = line(f"Still showing {state.catalog.name}.")
        elif lacking:
            self._status.html = line("This file has no distance errors: type one.", "warning")
        else:
            self._status.html = line(state.catalog.left_out_note)

        try:
            columns = source.table().colnames
            roles = assign_roles(columns, dict(source.columns))
        except HalodashError:
            columns, roles = [], {}
        chosen = {role: name for role, name in source.columns if name in columns} | roles
        for role, select in self._roles.items():
            select.param.update(options=[_NONE, *columns], value=chosen.get(role, _NONE))
        if failed and columns and not {"mu", "distance"} & roles.keys():
            self._columns.collapsed = False

    def __panel__(self) -> pn.Column:
        return pn.Column(
            heading("Catalogue"),
            self._choice,
            pn.Row(self._sigma, self._upload, sizing_mode="stretch_width"),
            self.problem("catalog"),
            self._status,
            self._columns,
            sizing_mode="stretch_width",
        )
