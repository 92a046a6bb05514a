"""The options that commands share, and the values that they build."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from halodash.errors import HalodashError

if TYPE_CHECKING:
    from halodash.selection.window import Window
    from halodash.sky.field import Field
    from halodash.source import Source

Pair = tuple[float, float] | None
_STARS, _READING = "Selection", "Catalogue"

CatalogName = Annotated[
    str, Argument(metavar="CATALOG", help="A FITS, Parquet, CSV, ECSV or VOTable file, or demo.")
]
Ra = Annotated[
    Pair,
    Option(
        metavar="LO HI",
        help="Right ascension in degrees; 330 40 and 330 400 both cross zero.",
        rich_help_panel=_STARS,
    ),
]
Dec = Annotated[
    Pair, Option(metavar="LO HI", help="Declination in degrees.", rich_help_panel=_STARS)
]
Shapes = Annotated[
    str | None,
    Option(
        "--field",
        metavar="SHAPES",
        help="Shapes added and subtracted, such as 'circle 180 40 10; - box 178 182 38 42'.",
        rich_help_panel=_STARS,
    ),
]
MinAbsB = Annotated[
    float,
    Option(metavar="DEG", help="Leave out lower Galactic latitudes.", rich_help_panel=_STARS),
]
Mu = Annotated[
    Pair,
    Option(metavar="LO HI", help="The window in modulus, ends included.", rich_help_panel=_STARS),
]
Distance = Annotated[
    Pair, Option(metavar="LO HI", help="The window in kpc from the Sun.", rich_help_panel=_STARS)
]
SigmaMu = Annotated[
    float | None,
    Option(
        metavar="S",
        help="Every star's error in modulus, in place of any in the file.",
        rich_help_panel=_READING,
    ),
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="ROLE=NAME",
        help="Overrule a recognised column. Repeatable.",
        rich_help_panel=_READING,
    ),
]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print JSON alone on standard output.")]


def pairs(texts: list[str] | None, option: str) -> dict[str, str]:
    """The NAME=VALUE pairs of a repeated option."""
    for text in texts or []:
        if "=" not in text:
            raise HalodashError(f"{option} takes a name, = and a value, not '{text}'.")
    return dict(text.split("=", 1) for text in texts or [])


def source_of(catalog: str, columns: list[str] | None, sigma_mu: float | None) -> Source:
    from halodash.source import Source

    return Source.named(catalog, pairs(columns, "--column"), sigma_mu)


def field_of(ra: Pair, dec: Pair, shapes: str | None, min_abs_b: float) -> Field | None:
    """The field that the options describe together; None if they say nothing."""
    from halodash.sky.field import Field
    from halodash.sky.notation import parse_field
    from halodash.sky.shapes import Box

    if not (ra or dec or shapes or min_abs_b):
        return None
    box = Box(ra or (0, 360), dec or (-90, 90))
    field = parse_field(shapes) if shapes else Field.of(box)
    return (field & box if shapes and (ra or dec) else field).off_plane(min_abs_b)


def window_of(mu: Pair, distance: Pair) -> Window | None:
    from halodash.selection.window import Window

    if mu and distance:
        raise HalodashError("Give the window once, with either --mu or --distance.")
    return Window(*mu) if mu else Window.from_kpc(*distance) if distance else None
