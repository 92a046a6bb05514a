import json

import pytest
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
        ("fit demo --column mu=nothing", "no column 'nothing'"),
        ("fit demo --column colour=mu", "not a role"),
        ("fit demo --column mu", "takes a name"),
        ("fit demo --sigma-mu -1", "distance error"),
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
