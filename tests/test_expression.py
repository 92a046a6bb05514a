import math
import pickle
import random

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table

from halodash.catalog import columns
from halodash.catalog.expression import Expression
from halodash.catalog.files import read_table
from halodash.errors import HalodashError

pytestmark = pytest.mark.filterwarnings("error")

BIG = 2**62
TABLE = Table(
    {
        "x": [0.1, 0.3, 0.5, np.nan],
        "flags": np.array([0, 4, 5, -1], dtype=np.int16),
        "ok": ["t", "f", "True", ""],
        "survey": [b"north", b"south ", b"north", b""],
        "odd ñame": [1, 2, 3, 4],
        "id": MaskedColumn([BIG, BIG + 1, BIG + 2, BIG + 1], mask=[0, 0, 0, 1]),
        "wide": np.array([2**63 + 1, 2**63, 1, 0], dtype=np.uint64),
        "gappy": MaskedColumn([4, 4, 0, 1], mask=[0, 1, 0, 0]),
    }
)


def passing(text, table=TABLE):
    mask = Expression.parse(text).evaluate(lambda name: columns.values(table, name))
    assert mask.dtype == bool
    assert mask.shape == (len(table),)
    return np.flatnonzero(mask).tolist()


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("0.2 < x < 0.4", [1]),
        ("x > 0.2 and flags == 5", [2]),
        ("(x < 0.4) & (flags > 2)", [1]),
        ("~(x < 0.2) | ok", [0, 1, 2]),
        ("flags & 4 == 0", [0]),
        ("flags & 1 << 2", [1, 2, 3]),
        ("not flags & 1", [0, 1]),
        ("gappy & 2**2 == 0", [2, 3]),
        ("flags * 30000 > 0", [1, 2]),
        ("ok", [0, 2]),
        ("not ok", [1]),
        ("ok == False", [1]),
        ('survey == "north"', [0, 2]),
        ("survey != 'north'", [1]),
        ("survey in ('south', '`#')", [1]),
        ("`odd ñame` > 3 or\n x < 0.2", [0, 3]),
        ("flags in (-1, 4)", [1, 3]),
        ("flags not in [0, 4]", [2, 3]),
        ("x != 0.3", [0, 2]),
        ("not x > 0.2", [0]),
        ("x not in (0.1, 0.3)", [2]),
        ("not x**0 < 1", [0, 1, 2]),
        ("isnan(x) or x < 0.2", [0, 3]),
        ("not isfinite(log10(flags))", [0, 3]),
        ("sqrt(abs(flags)) == 2", [1]),
        ("1 / flags > 1", [0]),
        (f"id == {BIG + 1}", [1]),
        (f"id != {BIG + 1}", [0, 2]),
        (f"id in ({BIG}, {BIG + 2})", [0, 2]),
        ("id % 2 == 1", [1]),
        ("id * 4 > 0", [0, 1, 2]),
        (f"wide == {2**63 + 1}", [0]),
        ("wide > -1", [0, 1, 2, 3]),
        ("x < 9**9**9**9", [0, 1, 2]),
        ("flags << 9**9 == 0", [0, 1, 2, 3]),
    ],
)
def test_a_cut_keeps_the_rows_that_it_describes(text, rows):
    assert passing(text) == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x < 1 & flags > 2", "parentheses"),
        ("flags > 1 & ok", "parentheses"),
        ("ok | flags > 1", "parentheses"),
        ("~flags > 1", "not true or false"),
        ("flags ^ 2 > 1", r"\*\*"),
        ("flags == 1 or 2", "names no column"),
        ("1 < 2 < x", "two constants"),
        ("x", "not true or false"),
        ("x & 1 == 0", "whole number"),
        ("x = 1", "cannot be read"),
        ("x > 1 # or less", "cannot be read"),
        ("", "cannot be read"),
        ("x > \0", "cannot be read"),
        ("x is None", "isnan"),
        ("x in flags", "list of constants"),
        ("x in ()", "list of constants"),
        ("survey > 1", "text with a number"),
        ("survey * 99999999999 == 'a'", "arithmetic on text"),
        ("x < " + "9" * 400, "too large"),
        ("nothing > 1", "no column 'nothing'"),
        ("x.real > 0", "not allowed"),
        ("x[0] > 0", "not allowed"),
        ("open('stars.csv') > x", "not allowed"),
        ("[x for x in x]", "not allowed"),
        ("-" * 1500 + "x > 0", "deep|cannot be read"),
        ("(" * 500 + "x" + ")" * 500, "cannot be read"),
        ("x" + " + 1" * 60 + " > 0", "deep"),
        ("x > 0" + " and x > 0" * 300, "limit"),
    ],
    ids=lambda value: value[:30].replace("\0", "null"),
)
def test_a_bad_cut_says_why(text, cause):
    with pytest.raises(HalodashError, match=cause):
        passing(text)


def test_a_cut_is_a_value_that_knows_its_parts():
    cut = Expression.parse(" 0 < abs(x) <= `a b` and (ok & (flags & 4 == 0)) and (x > 1 or ok) ")
    assert cut.names == {"x", "a b", "ok", "flags"}
    texts = ["0 < abs(x)", "abs(x) <= `a b`", "ok", "flags & 4 == 0", "x > 1 or ok"]
    assert [part.text for part in cut.conjuncts] == texts
    assert {pickle.loads(pickle.dumps(cut))} == {cut}


def test_margins_are_left_minus_right():
    cut = Expression.parse("0.2 < x < flags and survey == 'north'")
    margins = cut.margins(lambda name: columns.values(TABLE, name))
    np.testing.assert_allclose(margins, [[0.1, -0.1, -0.3, np.nan], [0.1, -3.7, -4.5, np.nan]])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_long_identifiers_survive_a_blank_among_them(tmp_path, suffix):
    path = tmp_path / f"stars.{suffix}"
    frame = Table({"ra": [1, 2, 3, 4], "dec": [1, 2, 3, 4], "id": TABLE["id"]}).to_pandas()
    getattr(frame, f"to_{suffix}")(path, index=False)
    assert passing(f"id != {BIG + 1}", read_table(path)) == [0, 2]


def random_number(rng, depth):
    if depth == 0:
        return rng.choice(["a", "b", "n", "n", str(rng.randint(-3, 3)), "0.5"])
    a, b = (random_number(rng, rng.randrange(depth)) for _ in range(2))
    divisor = rng.choice([2, -3, 0.25])
    forms = [f"{a} + {b}", f"({a} - {b})", f"{a} * {b}", f"-{a}", f"abs({a})", f"sqrt(abs({a}))"]
    return rng.choice([*forms, f"{a} / {divisor}", f"{a} // {divisor}", f"({a}) % {divisor}"])


def random_cut(rng, depth):
    if depth == 0:
        low, high = (random_number(rng, 2) for _ in range(2))
        column, sign = rng.choice("abn"), rng.choice(["<", "<=", ">", ">=", "==", "!="])
        forms = [f"{column} {sign} {low}", f"{low} {sign} {column} <= {high}", "ok"]
        return rng.choice([*forms, f"n & {rng.randrange(8)} == 0", f"{column} not in (1, -2, 0.5)"])
    a, b = (random_cut(rng, rng.randrange(depth)) for _ in range(2))
    return rng.choice(
        [f"{a} and {b}", f"{a} or {b}", f"not {a}", f"({a}) & ({b})", f"({a}) | ({b})"]
    )


def test_random_cuts_agree_with_python_and_with_their_conjuncts():
    rng, numbers = random.Random(7), np.random.default_rng(7).integers(-8, 9, (4, 40))
    data = {"a": numbers[0] / 4, "b": numbers[1] / 2, "n": numbers[2], "ok": numbers[3] > 0}
    stars = [{name: column[k].item() for name, column in data.items()} for k in range(40)]
    for _ in range(500):
        cut = Expression.parse(random_cut(rng, 3))
        python = compile(cut.text, "cut", "eval")
        expected = [bool(eval(python, {"sqrt": math.sqrt}, star)) for star in stars]
        assert cut.evaluate(data.get).tolist() == expected, cut.text
        parts = [part.evaluate(data.get) for part in cut.conjuncts]
        assert np.all(parts, axis=0).tolist() == expected, cut.text


def test_jumbled_text_is_evaluated_or_refused_but_never_crashes():
    rng, n_evaluated = random.Random(3), 0
    values = ["x", "flags", "ok", "survey", "id", "wide", "gappy", "'a'", "0", "1e400", "True"]
    forms = ["{}", "{}", "-{}", "~{}", "({} > 0)", "isnan({})", "log({})", "({}, 1)"]
    signs = ["<", "==", "&", "|", "+", "**", "//", "%", "<<", "and", "or", "in", "not in"]
    for _ in range(3000):
        a, b, c = (rng.choice(forms).format(rng.choice(values)) for _ in range(3))
        text = f"{a} {rng.choice(signs)} {b} {rng.choice(signs)} {c}"
        try:
            cut, rows = Expression.parse(text), passing(text)
        except HalodashError:
            continue
        n_evaluated += 1
        assert set.intersection(*(set(passing(part.text)) for part in cut.conjuncts)) == set(rows)
        margins = cut.margins(lambda name: columns.values(TABLE, name))
        assert all(margin.shape == (4,) for margin in margins), text
    assert n_evaluated > 100
