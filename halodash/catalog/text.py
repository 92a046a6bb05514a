"""Delimited text tables.

The header is the line that names sky coordinates, and those columns show the decimal mark.
"""

from __future__ import annotations

import csv
import gzip
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd
from astropy.table import Table

from halodash.catalog.names import parse_unit
from halodash.catalog.roles import is_coordinate
from halodash.errors import HalodashError

_LINES_SEARCHED = 2000
_SEPARATORS = (",", ";", "\t", "|", " ")
_RULE = re.compile(r"[-=+|;,\s]*")
_NUMBER = re.compile(r"[-+−]?[.,]?\d")


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    names: list[str]


def read_text(path: Path) -> Table:
    """Read CSV, TSV or columns of text, gzipped or not."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        lines = list(islice(file, _LINES_SEARCHED))
        header = _find_header(lines, path)
        rows = {
            at: _split(line, header.separator)
            for at, line in enumerate(lines)
            if at > header.line and not _is_decoration(line)
        }
        first = next((at for at, row in rows.items() if any(map(_NUMBER.match, row))), len(lines))
        if any(rows.get(first, [])[len(header.names) :]):
            raise HalodashError(
                f"Line {first + 1} of {path.name} has {len(rows[first])} values for "
                f"{len(header.names)} column names."
            )
        coordinates = [k for k, name in enumerate(header.names) if is_coordinate(name)]
        cells = (
            cell
            for row in rows.values()
            for k, cell in enumerate(row)
            if k in coordinates or not coordinates
        )
        comma = any(re.fullmatch(r"[-+]?\d+,\d+", cell) for cell in cells)

        file.seek(0)
        for _ in range(first):
            file.readline()
        frame = pd.read_csv(
            file,
            sep=r"\s+" if header.separator == " " else header.separator,
            names=_distinct(header.names),
            index_col=False,
            comment="#" if header.separator == " " else None,
            decimal="," if comma else ".",
            skipinitialspace=True,
            na_values=["--", "---"],
            low_memory=False,
        ).dropna(how="all")
    if not pd.api.types.is_numeric_dtype(leading := frame.iloc[:, 0]):
        frame = frame[~leading.astype(str).str.startswith("#", na=False)]

    table = Table({name: frame[name].to_numpy() for name in frame}, copy=False)
    units = next((row for at, row in rows.items() if at < first), [])
    for name, unit in zip(table.colnames, units, strict=False):
        table[name].unit = parse_unit(unit)
    return table


def _is_decoration(line: str) -> bool:
    return line.startswith("#") or bool(_RULE.fullmatch(line))


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _find_header(lines: list[str], path: Path) -> _Header:
    """The last line before the data that names two coordinates or, failing that, any columns."""
    named = other = None
    for at, line in enumerate(lines):
        if _RULE.fullmatch(line):
            continue
        readings = [_Header(at, sep, _split(line.lstrip("# "), sep)) for sep in _SEPARATORS]
        if found := [h for h in readings if sum(map(is_coordinate, h.names)) >= 2]:
            named = found[0]
            continue
        if named:
            cells = readings[_SEPARATORS.index(named.separator)].names
            if not line.startswith("#") and sum(bool(_NUMBER.match(cell)) for cell in cells) >= 2:
                break
        elif not other and not line.startswith("#"):
            other = next((h for h in readings if len(h.names) > 2), None)
    if other and any(map(_NUMBER.match, other.names)):
        other = None
    if header := named or other:
        return header
    raise HalodashError(f"No line of {path.name} names its columns, such as ra, dec and distance.")


def _distinct(names: list[str]) -> list[str]:
    names = [name or f"column {k + 1}" for k, name in enumerate(names)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise HalodashError(f"Two columns are named '{repeated[0]}': rename one.")
    return names
