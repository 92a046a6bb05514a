import gzip
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

from halodash.errors import HalodashError
from halodash.photometry.isochrones import SHIPPED, Isochrones, load_isochrones
from halodash.photometry.phases import TURN_OFF
from halodash.photometry.population import Population, Priors

# A made-up isochrone: mass, log L, log T, g, r, i, z. Its horizontal branch is the hottest part.
ROWS = [
    (0.15, -2.2, 3.60, 11.90, 10.70, 10.20, 9.90),
    (0.40, -1.4, 3.65, 9.20, 8.30, 7.95, 7.75),
    (0.60, -0.6, 3.73, 6.85, 6.35, 6.15, 6.05),
    (0.72, 0.0, 3.79, 5.20, 4.95, 4.85, 4.82),
    (0.79, 0.4, 3.82, 4.00, 3.82, 3.75, 3.75),
    (0.80, 0.6, 3.80, 3.50, 3.28, 3.20, 3.18),
    (0.81, 0.9, 3.74, 3.00, 2.58, 2.40, 2.32),
    (0.812, 1.4, 3.725, 1.80, 1.32, 1.10, 1.00),
    (0.815, 3.0, 3.65, -1.60, -2.50, -2.90, -3.10),
    (0.82, 1.7, 3.95, 0.40, 0.60, 0.75, 0.85),
]
BANDS = "{3} {4} {5} {6}"
# Each is (header, row, system, [M/H]), for 12 Gyr.
LAYOUTS = {
    "parsec": (
        "# Photometric system: SDSS <i>ugriz</i>\n"
        "# Zini MH logAge Mini Mass logL logTe label Z mbolmag gmag rmag imag zmag",
        "0.0005 -1.5 10.07918 {0} 0.5 {1} {2} 1 0.01 4 " + BANDS,
        "sdss",
        -1.5,
    ),
    "parsec_in_years": (
        "# Photometric system: Pan-STARRS1\n"
        "# Zini Age Mini Mass logL logTe mbolmag gP1mag rP1mag iP1mag zP1mag",
        "0.0002 1.2e10 {0} 0.5 {1} {2} 4 " + BANDS,
        "ps1",
        -1.89,
    ),
    "padova": (
        "# Photometric system: DECAM (ABmags)\n#\tIsochrone\tZ = 0.00020\t\tAge = \t1.2e+10 yr\n"
        "# log(age/yr)\tM_ini\tM_act\tlogL/Lo\tlogTe\tmbol g r i z\tint_IMF",
        "\t10.07918\t{0}\t0.5\t{1}\t{2}\t4 " + BANDS + "\t2",
        "des",
        -1.89,
    ),
    "mist": (
        "# Yinit Zinit [Fe/H] [a/Fe] v/vcrit\n# 0.25 6.6E-04 -1.35 0.00 0.40\n"
        "# CCM89 extinction: Av = 0.000\n# 1 2 3 4 5 6 7 8 9 10 11\n"
        "# EEP log10_isochrone_age_yr initial_mass log_Teff log_L [Fe/H] "
        "LSST_g LSST_r LSST_i LSST_z phase",
        "251 10.07918 {0} {2} {1} -1.4 " + BANDS + " 0",
        "lsst",
        -1.35,
    ),
    "dartmouth": (
        "#MIX-LEN Y Z Zeff [Fe/H] [a/Fe]\n# 1.9 0.25 1E-03 5E-04 -1.50 0.40\n"
        "#**PHOTOMETRIC SYSTEM**: SDSS (AB)\n#AGE=12.000 EEPS=10\n"
        "#EEP M/Mo LogTeff LogG LogL/Lo sdss_g sdss_r sdss_i sdss_z",
        "11 {0} {2} 4.5 {1} " + BANDS,
        "sdss",
        -1.207,
    ),
    "basti": (
        "# Scaled solar models & transformations  -  Subaru HSC\n"
        "# Np = 10 [M/H] = -1.7 Z = 0.0003 Y = 0.247 Age (Myr) = 12000.000\n"
        "# M/Mo(ini) M/Mo(fin) log(L/Lo) logTe g r i z",
        "{0} 0.5 {1} {2} " + BANDS,
        "hsc",
        -1.7,
    ),
}


def written(folder, layout, old="", new="", rows=ROWS):
    header, row = LAYOUTS[layout][:2]
    text = "\n".join([header, *(row.format(*values) for values in rows), ""])
    path = folder / f"{layout}{len(list(folder.iterdir()))}.dat"
    path.write_text(text.replace(old, new))
    return path


def turn_off(track):
    """The bluest point's colour and magnitude."""
    bluest = np.argmin(track.blue - track.red)
    return track.blue[bluest] - track.red[bluest], track.red[bluest]


def mismatch(track, truth):
    """The greatest differences in colour, at equal magnitude, within 1.5 mag of the turn-off; and
    in the share of those stars that are brighter than each magnitude."""
    middle = truth.red[TURN_OFF]
    red = np.linspace(max(middle - 1.5, truth.red[-1], track.red[-1]), middle + 1.5, 200)
    colours, shares = [], []
    for one in (track, truth):
        colours.append(np.interp(-red, -one.red, one.blue - one.red))
        mass = np.interp(-red, -one.red, one.mass)
        shares.append((mass - mass[0]) / (mass[-1] - mass[0]))
    return abs(np.subtract(*colours)).max(), abs(np.subtract(*shares)).max()


def left_out(isochrones, age=None, metallicity=None):
    members = isochrones._members.values()
    rest = [one for one in members if one.age != age and one.metallicity != metallicity]
    return Isochrones("the rest", isochrones.system, isochrones.bands, rest)


@pytest.mark.parametrize(("age", "colour"), [(10, 0.21), (11.2, 0.24), (12.6, 0.27)])
def test_the_hsc_turn_off_has_its_known_colour(age, colour):
    track = load_isochrones(None, "hsc").at(age, -1.5)
    assert turn_off(track)[0] == pytest.approx(colour, abs=0.005)


def test_a_tabulated_isochrone_passes_through_its_rows():
    table = Table.read(SHIPPED)
    rows = table[(table["metallicity"] == -1.5) & (table["age"] == table["age"].max())]
    track = load_isochrones(None, "sdss", ("g", "r")).at(rows["age"][0], -1.5)
    rows = rows[(rows["mass"] > track.mass[0]) & (rows["mass"] < track.mass[-1])]
    assert len(rows) > 30
    for band, values in (("sdss_g", track.blue), ("sdss_r", track.red)):
        assert abs(np.interp(rows["mass"], track.mass, values) - rows[band]).max() < 0.002


@pytest.mark.parametrize("metallicity", [-2, -1.5, -1])
@pytest.mark.parametrize("index", [-3, -2])
def test_an_age_left_out_is_recovered(index, metallicity):
    full = load_isochrones(None, "hsc")
    age = full.ages[index]
    colour, share = mismatch(left_out(full, age).at(age, metallicity), full.at(age, metallicity))
    assert colour < 0.01
    assert share < 0.01


@pytest.mark.parametrize("index", [-3, -2, -1])
def test_a_metallicity_left_out_is_recovered(index):
    full = load_isochrones(None, "hsc")
    age = full.ages[index]
    colour, share = mismatch(left_out(full, metallicity=-1.5).at(age, -1.5), full.at(age, -1.5))
    assert colour < 0.03
    assert share < 0.02


@pytest.mark.parametrize(("age", "metallicity"), [(14, -1.5), (5, -1.5), (12, -2.3), (np.nan, -1)])
def test_far_extrapolation_is_refused(age, metallicity):
    with pytest.raises(HalodashError, match="--isochrones"):
        load_isochrones(None, "hsc").at(age, metallicity)


@pytest.mark.parametrize(
    ("bands", "cause"), [("ig", "blue band first"), ("gg", "two bands"), ("ug", "no u band")]
)
def test_bands_that_make_no_colour_are_refused(bands, cause):
    with pytest.raises(HalodashError, match=cause):
        load_isochrones(None, "hsc", tuple(bands)).at(12, -1.5)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_read_by_column_name(tmp_path, layout):
    isochrones = load_isochrones(written(tmp_path, layout), None)
    system, metallicity = LAYOUTS[layout][2:]
    assert isochrones.system == system
    assert isochrones.ages == pytest.approx([12], abs=0.001)
    assert isochrones.metallicities == pytest.approx([metallicity], abs=0.001)
    track = isochrones.at(12, metallicity)
    assert turn_off(track) == pytest.approx((0.25, 3.75), abs=0.005)
    assert track.red[-1] == pytest.approx(2.4, abs=0.4)
    population = Population.of(isochrones, Priors())
    assert len(population.notes) == 2
    assert population.weight.sum() == pytest.approx(1)


def test_a_folder_of_plain_and_gzipped_files_is_one_grid(tmp_path):
    written(tmp_path, "basti")
    redder = [(*row[:3], row[3] + 0.1, *row[4:]) for row in ROWS]
    other = written(tmp_path, "basti", "-1.7", "-1.3", redder)
    other.with_suffix(".gz").write_bytes(gzip.compress(other.read_bytes()))
    other.unlink()
    assert 0.29 < turn_off(load_isochrones(tmp_path, "hsc").at(12, -1.5))[0] < 0.30


def test_sdss_files_are_converted_for_hsc_photometry(tmp_path):
    track = load_isochrones(written(tmp_path, "parsec"), "hsc").at(12, -1.5)
    assert turn_off(track)[0] == pytest.approx(0.25 - 0.0241 - 0.0013, abs=0.001)


def test_another_system_is_read_in_its_own_bands_only(tmp_path):
    path = written(tmp_path, "basti", "Subaru HSC", "GAIA-DR3")
    path.write_text(path.read_text().replace("g r i z", "G_BP G G_RP G_RVS"))
    track = load_isochrones(path, None, ("G_BP", "G_RP")).at(12, -1.7)
    assert turn_off(track)[0] == pytest.approx(0.25, abs=0.001)
    with pytest.raises(HalodashError, match="no g band"):
        load_isochrones(path, None, ("g", "G_RP"))
    with pytest.raises(HalodashError, match="GAIA-DR3 bands, but the photometry is HSC"):
        load_isochrones(path, "hsc", ("G_BP", "G_RP"))


def test_photometry_in_a_system_that_the_isochrones_lack_is_refused(tmp_path):
    with pytest.raises(HalodashError, match="--system hsc"):
        load_isochrones(None, None)
    for path in (None, written(tmp_path, "parsec"), written(tmp_path, "mist")):
        with pytest.raises(HalodashError, match=r"photometry is PS1.*--isochrones"):
            load_isochrones(path, "ps1")
    with pytest.raises(HalodashError, match="mixes photometric systems"):
        load_isochrones(tmp_path, None)


def test_files_that_are_not_usable_isochrones_are_refused(tmp_path):
    with pytest.raises(HalodashError, match="is empty"):
        load_isochrones(tmp_path, None)
    (stars := tmp_path / "stars.csv").write_text("ra,dec\n1,2\n")
    for path, cause in [
        (tmp_path / "absent.dat", "No such file"),
        (stars, "initial masses"),
        (written(tmp_path, "basti", rows=[]), "no rows"),
        (written(tmp_path, "basti", "Age (Myr)", "T"), "no age"),
        (written(tmp_path, "mist", "Av = 0.000", "Av = 0.300"), "extinction"),
    ]:
        with pytest.raises(HalodashError, match=cause):
            load_isochrones(path, None)
    with pytest.raises(HalodashError, match="no turn-off"):
        load_isochrones(written(tmp_path, "basti", rows=ROWS[:5]), None).at(12, -1.7)


@pytest.mark.parametrize("myr", ["3000", "9700"])
def test_a_young_file_loads_but_makes_no_halo_population(tmp_path, myr):
    isochrones = load_isochrones(written(tmp_path, "basti", "12000", myr), "hsc")
    with pytest.raises(HalodashError, match=r"the priors need 10 to 13\.5"):
        Population.of(isochrones, Priors())
    assert Population.of(isochrones, Priors(min_age=2)).age[0] == int(myr) / 1000


def test_every_real_file_has_a_sensible_turn_off(shared):
    paths = sorted((shared / "data/isochrones").iterdir())
    assert len(paths) >= 12
    for path in paths:
        young = "gaia" in path.name
        isochrones = load_isochrones(path, None, ("G_BP", "G_RP") if young else ("g", "i"))
        assert isochrones.system, path.name
        track = isochrones.at(min(12, isochrones.ages[-1]), isochrones.metallicities[0])
        colour, magnitude = turn_off(track)
        assert (0.45 < colour < 0.6) if young else (0.1 < colour < 0.35), path.name
        assert (2 < magnitude < 3) if young else (3.2 < magnitude < 4), path.name
        assert 0.3 < track.blue[-1] - track.red[-1] - colour < 0.55, path.name
        if not young:
            assert Population.of(isochrones, Priors()).colour.min() < 0.35, path.name


def test_the_population_is_dense_and_deep():
    population = Population.of(load_isochrones(None, "hsc"), Priors())
    assert population.notes == ()
    assert population.weight.sum() == pytest.approx(1)
    along = np.diff(population.age) == 0
    assert abs(np.diff(population.colour))[along].max() < 0.0032
    assert abs(np.diff(population.magnitude))[along].max() < 0.021
    for colour in np.split(population.colour, 1 + np.flatnonzero(~along)):
        assert colour[0] - colour.min() == pytest.approx(0.8, abs=0.004)


def test_the_population_follows_its_priors():
    isochrones = load_isochrones(None, "sdss")
    narrow = Priors(min_age=12, max_age=12, metallicity=-1.4, metallicity_spread=0.05)
    population = Population.of(isochrones, narrow)
    assert set(population.age) == {12}
    mean = np.average(population.metallicity, weights=population.weight)
    assert mean == pytest.approx(-1.4, abs=0.005)
    flat = Population.of(isochrones, replace(narrow, imf_slope=0))
    assert flat.weight @ flat.magnitude < population.weight @ population.magnitude - 0.1
    (note,) = Population.of(isochrones, Priors(min_metallicity=-3)).notes
    assert "only [M/H] = -2.1 to -1" in note
    with pytest.raises(HalodashError, match="priors need"):
        Population.of(isochrones, Priors(min_metallicity=-3, max_metallicity=-2.5))


@pytest.mark.parametrize(
    "change",
    [
        {"min_age": 14},
        {"age_softness": -1},
        {"metallicity_spread": 0},
        {"max_metallicity": -3},
        {"imf_slope": -2.35},
        {"metallicity": np.nan},
        {"max_age": "old"},
    ],
)
def test_impossible_priors_are_refused(change):
    with pytest.raises(HalodashError, match=next(iter(change))):
        Priors(**change)
