import json

import numpy as np
import pytest
from astropy.table import Table
from typer.testing import CliRunner

from halodash import Box, Window, fit, open_catalog
from halodash.cli import app


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    return CliRunner().invoke(app, command, catch_exceptions=False)


def test_a_mock_is_written_inspected_and_fitted_as_in_python():
    made = run("mock m.fits --stars 5000 --model single --set alpha=3.5 --ra 330 40 --dec -5 5")
    assert "5,000 synthetic stars" in made.stdout
    summary = json.loads(run("inspect m.fits --json").stdout)
    assert (summary["n_rows"], summary["synthetic"], summary["left_out"]) == (5000, True, {})

    result = json.loads(run("fit m.fits --ra 340 400 --distance 15 45 --seed 3 --json").stdout)
    same = fit(open_catalog("m.fits"), Box((340, 40)), Window.from_kpc(15, 45), seed=3)
    assert result["fits"] == same.to_dict()["fits"]
    assert result["n_stars"] == same.n_stars
    single, broken = result["fits"]
    assert (single["model"], single["delta_bic"], broken["model"]) == ("single", 0, "broken")
    alpha = single["parameters"]["alpha"]
    assert alpha["lower"] < alpha["best"] < alpha["upper"]
    assert alpha["median"] == pytest.approx(3.5, abs=0.2)


def test_the_table_labels_the_demo_and_gives_the_verdict():
    shown = run("fit demo").stdout
    assert "demo (synthetic)" in shown
    assert "prefers broken" in shown


def test_names_are_not_read_as_markup(tmp_path):
    (tmp_path / "a.csv").write_text("ra,dec,distance,[bold]x[/nope]\n1,2,3,4\n")
    assert "[bold]x[/nope]" in run("inspect a.csv").stdout


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit absent.csv", "no file"),
        ("fit demo --model cubic", "no model 'cubic'"),
        ("fit demo --mu 18 16", "near to far"),
        ("fit demo --mu 16 18 --distance 10 20", "once"),
        ("fit demo --dec 80 95", "Dec range"),
        ("fit demo --ra 60 70", "Too few stars"),
        ("fit demo --column ra=nothing", "no column 'nothing'"),
        ("fit demo --column colour=g", "not a role"),
        ("fit demo --column mu", "takes a name"),
        ("fit demo --sigma-mu -1", "distance error"),
        ("fit demo --system des", "isochrones"),
        ("fit demo --where 'g.real > 1'", "g.real"),
        ("fit demo --population age=3", "no prior 'age'"),
        ("fit demo --colour-box 0.4 0.2", "colour box"),
        ("fit demo --seed -1", "seed"),
        ("mock nowhere/m.csv", "cannot be written"),
        ("mock m.csv --set alpha_in=steep", "not a list of numbers"),
        ("serve absent.csv", "no file"),
    ],
)
def test_a_mistake_gives_status_2_and_one_line(command, cause):
    result = run(command)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_distances_are_written_for_every_row_and_fit_as_the_photometry_does():
    run("mock raw.csv --photometric --stars 3000")
    run("distances raw.csv out.fits --where 'i < 22.5'")
    raw, out = Table.read("raw.csv"), Table.read("out.fits", mask_invalid=False)
    assert list(out["ra"]) == pytest.approx(list(raw["ra"]))
    colour = out["g0"] - out["i0"]
    inside = (colour >= 0.25) & (colour <= 0.4) & (out["i"] < 22.5)
    assert (np.isfinite(out["mu"]) == inside).all()
    pulls = ((out["mu"] - out["mu_true"]) / out["sigma_mu"])[inside]
    assert pulls.std() == pytest.approx(1, abs=0.15)
    assert 10 < out["age"][inside].mean() < 13.5

    options = "--mu 15.6 18.5 --model single --json"
    direct = json.loads(run(f"fit raw.csv --where 'i < 22.5' {options}").stdout)
    again = json.loads(run(f"fit out.fits {options}").stdout)
    assert (again["errors"], again["n_stars"]) == ("full", direct["n_stars"])
    assert again["fits"][0]["bic"] == pytest.approx(direct["fits"][0]["bic"], abs=0.01)
    assert json.loads(run(f"fit out.fits --errors gaussian {options}").stdout)["errors"] != "full"


def test_distances_made_with_other_settings_are_not_silently_redone():
    run("mock raw.fits --photometric --stars 1000")
    run("distances raw.fits out.fits --population metallicity=-1.1")
    assert "other photometry settings" in run("fit out.fits").stderr
    assert run("fit out.fits --population metallicity=-1.1 --model single").exit_code == 0


@pytest.mark.parametrize("suffix", ["fits", "parquet", "csv", "ecsv", "vot"])
def test_an_export_is_inspected_as_it_is_and_keeps_its_columns(tmp_path, suffix):
    (tmp_path / "in.csv").write_text(
        "id,name,ra,dec,g,i,g_err,i_err\n"
        "1237648703520112953,a b,10,20,21.33,21,0.02,0.02\n"
        "1237648703520112955,,11,21,23,21,0.02,0.02\n"
    )
    summary = json.loads(run("inspect in.csv --json").stdout)
    assert (summary["n_rows"], summary["roles"]["g"]) == (2, "g")
    assert "--ebv" in summary["notes"][0]
    assert "--ebv" in run(f"distances in.csv out.{suffix}").stderr

    assert run(f"distances in.csv out.{suffix} --ebv 0.02 --system hsc").exit_code == 0
    out = open_catalog(f"out.{suffix}")
    assert list(out.table["id"]) == [1237648703520112953, 1237648703520112955]
    assert out.table["name"][0] == "a b"
    assert out.photometry.blue == pytest.approx([21.33 - 3.24 * 0.02])
