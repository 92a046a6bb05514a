"""The commands. Each imports what it needs when it runs, so that help is instant."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from halodash.cli import options as o
from halodash.errors import HalodashError

app = Typer(
    help="Explore the Milky Way's stellar halo and fit its density profile.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except HalodashError as error:
        print(f"halodash: {error}", file=sys.stderr)
        raise Exit(2) from None


@app.command()
@_plain_errors()
def serve(
    catalog: o.CatalogName = "demo",
    data_dir: Annotated[
        Path, Option(metavar="DIR", help="The folder to open catalogues from and upload to.")
    ] = Path("data"),
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="On localhost.")] = 5006,
    sigma_mu: o.SigmaMu = None,
    column: o.Columns = None,
) -> None:
    """Start the dashboard."""
    source = o.source_of(catalog, column, sigma_mu)
    source.table()  # an unreadable file is refused here, not in the browser

    from halodash.components.server import serve_dashboard

    serve_dashboard(source, data_dir, port)


@app.command()
@_plain_errors()
def inspect(
    catalog: o.CatalogName,
    sigma_mu: o.SigmaMu = None,
    column: o.Columns = None,
    as_json: o.Json = False,
) -> None:
    """Show a catalogue's recognised columns, its extent and the rows left out."""
    from halodash.cli.display import show_catalog

    stars = o.source_of(catalog, column, sigma_mu).open()
    if as_json:
        print(json.dumps(stars.summary(), indent=1))
    else:
        show_catalog(stars)


@app.command()
@_plain_errors()
def fit(
    catalog: o.CatalogName,
    model: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A model to fit. Repeatable; single and broken by default."),
    ] = None,
    ra: o.Ra = None,
    dec: o.Dec = None,
    shapes: o.Shapes = None,
    min_abs_b: o.MinAbsB = 0,
    mu: o.Mu = None,
    distance: o.Distance = None,
    sigma_mu: o.SigmaMu = None,
    column: o.Columns = None,
    max_steps: Annotated[
        int | None, Option(metavar="N", help="Stop a chain here even if it has not converged.")
    ] = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Fit density profiles to the stars in a field and a window, and compare them by BIC."""
    from halodash import api
    from halodash.cli.display import progress_bars, show_result
    from halodash.density.model import DEFAULT_MODELS
    from halodash.inference.sampler import MAX_STEPS

    field, window = o.field_of(ra, dec, shapes, min_abs_b), o.window_of(mu, distance)
    stars = o.source_of(catalog, column, sigma_mu).open()
    with progress_bars() as progress:
        result = api.fit(
            stars,
            field,
            window,
            models=model or DEFAULT_MODELS,
            seed=seed,
            max_steps=MAX_STEPS if max_steps is None else max_steps,
            progress=progress,
        )
    if as_json:
        print(json.dumps(result.to_dict() | {"left_out": dict(stars.left_out)}, indent=1))
    else:
        show_result(result, stars)


@app.command()
@_plain_errors()
def mock(
    out: Annotated[Path, Argument(metavar="OUT", help="The file to write; any readable format.")],
    stars: Annotated[int, Option(metavar="N", help="How many stars.")] = 20_000,
    model: Annotated[str, Option(metavar="NAME", help="The true halo's model.")] = "broken",
    values: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=VALUE",
            help="A true parameter. Repeatable; the rest follow Suzuki et al.'s Table 1.",
        ),
    ] = None,
    ra: o.Ra = None,
    dec: o.Dec = None,
    shapes: o.Shapes = None,
    min_abs_b: o.MinAbsB = 0,
    mu: o.Mu = None,
    distance: o.Distance = None,
    sigma_mu: Annotated[float, Option(metavar="S", help="The error in modulus.")] = 0.43,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace OUT if it exists.")] = False,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Write a synthetic catalogue; by default, of the demo's North field and window."""
    from halodash import api
    from halodash.catalog.files import write_table
    from halodash.density.model import Model
    from halodash.sky.notation import parse_number

    given = {name: parse_number(text) for name, text in o.pairs(values, "--set").items()}
    field, window = o.field_of(ra, dec, shapes, min_abs_b), o.window_of(mu, distance)
    catalog = api.mock(stars, model, given, field, window, sigma_mu=sigma_mu, seed=seed)
    write_table(catalog.table, out, overwrite=overwrite)

    halo = Model.named(model)
    truth = dict(zip((p.name for p in halo.parameters), halo.vector(given).tolist(), strict=True))
    if as_json:
        record = {"path": str(out), "synthetic": True, "n_stars": stars, "model": halo.name}
        print(json.dumps(record | {"parameters": truth, "seed": seed}, indent=1))
    else:
        described = ", ".join(f"{name} = {value:g}" for name, value in truth.items())
        print(f"Wrote {stars:,} synthetic stars to {out} ({halo.name}: {described}).")
