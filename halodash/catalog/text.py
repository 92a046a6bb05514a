"""Delimited text tables. The header is the line that names sky coordinates."""

from __future__ import annotations

import csv
import gzip
import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import pandas as pd
from astropy.table import Table

from halodash.catalog.roles import names_a_position, parse_unit
from halodash.errors import HalodashError

_LINES_SEARCHED = 2000
_SEPARATORS = (",", ";", "\t", "|", " ")
_RULE = re.compile(r"[-=+|;,\s]*")


def read_text(path: Path, named: Collection[str] = ()) -> Table:
    """Read CSV, TSV or columns of text. `named` are column names that mark the header too."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        lines = list(islice(file, _LINES_SEARCHED))
        at, separator, names = _find_header(lines, named, path)
        position = next(k for k, name in enumerate(names) if names_a_position([name], named, 1))

        units: list[str] = []
        first = at + 1
        for line in lines[first:]:
            cells = _split(line, separator)
            if not (_RULE.fullmatch(line) or line.startswith("#")):
                if not _is_unit_row(cells, position):
                    break
                units = cells
            first += 1

        rows = [_split(line, separator) for line in lines[first:] if not line.startswith("#")]
        comma = any(re.fullmatch(r"[-+]?\d+,\d+", "".join(row[position:][:1])) for row in rows)
        if rows and any(rows[0][len(names) :]):
            raise HalodashError(
                f"Line {first + 1} of {path.name} has {len(rows[0])} values for "
                f"{len(names)} column names."
            )
        file.seek(0)
        for _ in range(first):
            file.readline()
        frame = pd.read_csv(
            file,
            sep=r"\s+" if separator == " " else separator,
            names=_distinct(names),
            index_col=False,
            comment="#" if separator == " " else None,
            decimal="," if comma else ".",
            skipinitialspace=True,
            na_values=["--", "---"],
            float_precision="round_trip",
            low_memory=False,
        )
    frame = frame.dropna(how="all")
    leading = frame.iloc[:, 0]
    if not pd.api.types.is_numeric_dtype(leading):
        frame = frame[~leading.astype(str).str.startswith("#", na=False)]
    table = Table({name: frame[name].to_numpy() for name in frame}, copy=False)
    for name, unit in zip(table.colnames, units, strict=False):
        table[name].unit = parse_unit(unit)
    return table


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _find_header(
    lines: list[str], named: Collection[str], path: Path
) -> tuple[int, str, list[str]]:
    """The header's line number, separator and names. Of several, the last before the data."""
    found = None
    for at, line in enumerate(lines):
        for separator in _SEPARATORS:
            names = _split(line.lstrip("# "), separator)
            if names_a_position(names, named, 2):
                found = at, separator, names
                break
        else:
            if found and not line.startswith("#") and _has_numbers(line, found[1]):
                break
    if found is None:
        raise HalodashError(
            f"No line of {path.name} names sky coordinates (such as ra and dec): "
            "add a header, or say which columns hold them."
        )
    return found


def _has_numbers(line: str, separator: str) -> bool:
    return sum(bool(re.match(r"[-+]?\.?\d", cell)) for cell in _split(line, separator)) >= 2


def _is_unit_row(cells: list[str], position: int) -> bool:
    return not any(re.match(r"[-+]?\.?\d", cell) for cell in cells) and any(cells[position:][:1])


def _distinct(names: list[str]) -> list[str]:
    names = [name or f"column {k + 1}" for k, name in enumerate(names)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise HalodashError(f"Two columns are named '{repeated[0]}': rename one.")
    return names
