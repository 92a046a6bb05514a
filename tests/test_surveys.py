import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy_healpix import HEALPix

from halodash.catalog.catalog import Catalog
from halodash.catalog.extinction import coefficient
from halodash.catalog.files import read_table
from halodash.catalog.photometry import PhotometryOptions
from halodash.catalog.reading import read_stars
from halodash.catalog.roles import brightness_roles, recognise, rivals, role_labels
from halodash.errors import HalodashError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RA, DEC = [30.0, 150.0, 280.0], [-40.0, 10.0, 55.0]
OBSERVED = {"g": np.array([20.0, 21.5, 23.0]), "i": np.array([19.7, 21.1, 22.2])}
G, I = OBSERVED.values()  # noqa: E741
ERRORS = {"g": np.array([0.01, 0.02, 0.05]), "i": np.array([0.015, 0.03, 0.06])}
A_OVER_EBV = {
    "hsc": (3.240, 1.633),
    "sdss": (3.303, 1.698),
    "ps1": (3.172, 1.682),
    "des": (3.186, 1.569),
    "lsst": (3.237, 1.684),
}


def read(columns, overrules=None, **options):
    table = Table({"ra": RA, "dec": DEC} | columns)
    return read_stars(table, "stars", overrules or {}, PhotometryOptions(**options))


def in_both_bands(form, values):
    return {form.format(band): values[band] for band in "gi"}


def assert_dereddened_by(stars, a_g, a_i, atol=1e-9):
    light = stars.photometry
    np.testing.assert_allclose([light.blue, light.red], [G - a_g, I - a_i], rtol=0, atol=atol)
    np.testing.assert_allclose(light.blue_extinction, a_g, atol=1e-9)
    np.testing.assert_allclose(light.red_extinction, a_i, atol=1e-9)


@pytest.mark.parametrize(
    ("system", "magnitude", "error"),
    [
        ("hsc", "{}_psfflux_mag", "{}_psfflux_magerr"),
        ("hsc", "{}_psfflux_mag", "{}_psfflux_magsigma"),
        ("hsc", "{}mag_psf", "{}mag_psf_err"),
        ("sdss", "psfMag_{}", "psfMagErr_{}"),
        ("ps1", "{}MeanPSFMag", "{}MeanPSFMagErr"),
        ("ps1", "{}PSFMag", "{}PSFMagErr"),
        ("des", "WAVG_MAG_PSF_{}", "WAVG_MAGERR_PSF_{}"),
        ("lsst", "{}_psfMag", "{}_psfMagErr"),
    ],
)
def test_psf_magnitudes_show_their_survey_and_beat_others(system, magnitude, error):
    others = {"g": G + 1, "i": I + 1, "Err_g": G / 50, "Err_i": I / 50, "EBV": [0.1] * 3}
    stars = read(others | in_both_bands(magnitude, OBSERVED) | in_both_bands(error, ERRORS))
    assert stars.photometry.system == system
    assert_dereddened_by(stars, *np.multiply(A_OVER_EBV[system], 0.1))
    np.testing.assert_array_equal(stars.photometry.red_error, ERRORS["i"])
    brightnesses = {stars.roles.get(role) for role in brightness_roles("gi")} - {None}
    assert brightnesses == {"g", "i", *in_both_bands(magnitude, OBSERVED)}
    assert stars.units.keys() == stars.roles.keys()


@pytest.mark.parametrize(
    ("system", "flux", "error", "zero_point"),
    [
        ("hsc", "{}_psfflux_flux", "{}_psfflux_fluxerr", 31.4),
        ("hsc", "{}flux_psf", "{}flux_psf_err", -48.6),
        ("sdss", "psfFlux_{}", "psfFluxIvar_{}", 22.5),
        ("ps1", "{}PSFFlux", "{}PSFFluxErr", 8.9),
        ("des", "wavg_flux_psf_{}", "wavg_fluxerr_psf_{}", 30),
        ("lsst", "{}_psfFlux", "{}_psfFluxErr", 31.4),
        (None, "{}_flux_uJy", "{}_flux_err", 23.9),
    ],
)
def test_fluxes_have_their_surveys_zero_point(system, flux, error, zero_point):
    fluxes = {band: 10 ** (0.4 * (zero_point - OBSERVED[band])) for band in "gi"}
    spread = {band: fluxes[band] * ERRORS[band] / 1.0857362 for band in "gi"}
    spread = {band: spread[band] ** (-2 if "Ivar" in error else 1) for band in "gi"}
    stars = read(in_both_bands(flux, fluxes) | in_both_bands(error, spread), ebv=0)
    assert stars.photometry.system == system
    assert_dereddened_by(stars, 0, 0)
    np.testing.assert_allclose(stars.photometry.blue_error, ERRORS["g"], rtol=1e-6)


@pytest.mark.parametrize(
    ("magnitude", "error"),
    [("{}", "{}Error"), ("{}mag", "e_{}mag"), ("mag_{}", "{}_err"), ("{} (mag)", "sigma_{}")],
)
def test_generic_names_show_no_system(magnitude, error):
    columns = in_both_bands(magnitude, OBSERVED) | in_both_bands(error, ERRORS)
    assert read(columns, ebv=0).photometry.system is None
    stars = read(columns | {"photometric_system": ["SDSS"] * 3}, ebv=0.1)
    assert_dereddened_by(stars, 0.3303, 0.1698)
    np.testing.assert_array_equal(stars.photometry.blue_error, ERRORS["g"])
    stars = read(columns | {"photometric_system": ["sdss"] * 3}, ebv=0.1, system="hsc")
    assert_dereddened_by(stars, 0.3240, 0.1633)


def test_an_hsc_export_keeps_its_first_star_and_counts_the_rest(tmp_path):
    (path := tmp_path / "hsc.csv").write_text(
        "# object_id,ra,dec,isprimary,i_extendedness_value,a_g,a_i,"
        "g_psfflux_mag,g_psfflux_magerr,i_psfflux_mag,i_psfflux_magerr\n"
        "1,210,43,t,0,0.06,0.03,22.5,0.01,22.1,0.02\n"
        "2,211,43,f,0,0.06,0.03,22.5,0.01,22.1,0.02\n"
        "3,212,43,t,1,0.06,0.03,22.5,0.01,22.1,0.02\n"
        "4,213,43,t,,0.06,0.03,22.5,0.01,22.1,0.02\n"
        "5,214,43,t,0,,0.03,22.5,0.01,22.1,0.02\n"
        "6,215,43,t,0,0.06,0.03,99.999,9.999,22.1,0.02\n"
        "7,216,43,t,0,0.06,0.03,22.5,0.01,inf,nan\n"
        "8,217,43,t,0,0.06,0.03,22.5,0.01,22.1,-999\n"
    )
    stars = read_stars(read_table(path), "hsc", {}, PhotometryOptions())
    assert not isinstance(stars, Catalog)
    assert stars.rows.tolist() == [0]
    assert stars.photometry.colour == pytest.approx([0.37])
    assert stars.left_out == {
        "not primary": 1,
        "not classified": 1,
        "not a star": 1,
        "missing extinction": 1,
        "missing magnitude": 2,
        "missing magnitude error": 1,
    }


@pytest.mark.parametrize(
    ("flags", "rows"),
    [
        ({"camcol": [1] * 3, "type": [6, 3, 6], "mode": [1, 1, 2]}, [0]),
        ({"camcol": [1] * 3, "type": ["GALAXY", "STAR", "STAR"]}, [1, 2]),
        ({"camcol": [1] * 3, "type": ["RRab", "RRc", "RRab"], "mode": ["F", "1O", "F"]}, [0, 1, 2]),
        ({"type": [6, 3, 6], "mode": [1, 1, 2]}, [0, 1, 2]),
        ({"refExtendedness": [0, 0, 1.0], "detect_isPrimary": [False, True, True]}, [1]),
        ({"EXTENDED_CLASS_COADD": [1, 2, -9]}, [0]),
        ({"iPSFMag": I, "iKronMag": I + [0.1, -0.3, -999], "primaryDetection": [1] * 3}, [0]),  # noqa: RUF005
    ],
)
def test_flags_apply_to_catalogues_of_distances_too(flags, rows):
    assert read({"mu": [17] * 3} | flags).rows.tolist() == rows
    assert len(read({"mu": [17] * 3} | flags, {"star": "", "primary": ""})) == 3


@pytest.mark.parametrize("form", ["{}0", "dered_{}", "WAVG_MAG_PSF_{}_DERED"])
def test_nothing_is_dereddened_twice(form):
    ready = in_both_bands(form, {"g": G - 0.2, "i": I - 0.1})
    extinctions = {"extinction_g": [0.2] * 3, "extinction_i": [0.1] * 3}
    assert_dereddened_by(read(ready | extinctions), 0.2, 0.1)
    assert_dereddened_by(read(ready | OBSERVED), 0.2, 0.1)
    assert_dereddened_by(read(ready | OBSERVED | extinctions), 0.2, 0.1)
    assert_dereddened_by(read(ready | OBSERVED, ebv=0.1, system="hsc"), 0.3240, 0.1633)
    left = read(ready, ebv=0.1, system="hsc")
    np.testing.assert_array_equal(left.photometry.blue, G - 0.2)
    assert "--ebv is not applied" in left.notes[0]


def test_the_user_can_say_that_magnitudes_are_dereddened():
    stars = read(OBSERVED | {"gErr": ERRORS["g"]}, {"g0": "g", "i0": "i"})
    assert_dereddened_by(stars, 0, 0)
    np.testing.assert_array_equal(stars.photometry.blue_error, ERRORS["g"])
    assert stars.photometry.red_error is None


@pytest.mark.parametrize(
    ("columns", "options", "remedy"),
    [
        (OBSERVED, {}, "--ebv 0 or --column g0=g"),
        (OBSERVED | {"a_g": [0.1] * 3}, {}, "--column i0=i"),
        (OBSERVED, {"ebv": 0.1}, "--system"),
        (OBSERVED | {"E(B-V)": [0.1] * 3}, {}, "--system"),
        (OBSERVED, {"ebv": -1, "system": "hsc"}, "from 0"),
        (OBSERVED | {"photometric_system": ["hsc", "sdss", "hsc"]}, {"ebv": 0}, "mixes"),
        ({"g_flux": G, "i_flux": I}, {"ebv": 0}, "zero point"),
        ({"g": G * u.nJy, "i": I * u.nJy}, {"ebv": 0}, "flux"),
        ({"Gmag": G, "Imag": I}, {"ebv": 0}, "no photometry in g or i"),
        ({"g": G, "x": G, "y": G, "z": I}, {"ebv": 0, "bands": ("g", "z")}, "no photometry in z"),
    ],
)
def test_doubtful_photometry_is_refused_unless_there_are_distances(columns, options, remedy):
    with pytest.raises(HalodashError, match=remedy):
        read(columns, **options)
    catalog = read(columns | {"mu": [17] * 3}, **options)
    assert (len(catalog), catalog.photometry) == (3, None)


def test_distances_win_over_photometry_unless_halodash_wrote_them():
    columns = {"g0": [20, 99.999, 21], "i0": I, "mu": [17, 18, np.nan], "sigma_mu": [0.1] * 3}
    catalog = read(columns)
    assert catalog.mu.tolist() == [17, 18]
    np.testing.assert_array_equal(catalog.photometry.blue, [20, np.nan])
    marked = columns | {"halodash_turnoff": [1] * 3}
    for stars in read(columns, {"mu": "", "distance": ""}), read(marked):
        assert not isinstance(stars, Catalog)
        assert stars.rows.tolist() == [0, 2]
        assert "sigma_mu" not in stars.roles
    assert read(marked, {"mu": "mu"}).sigma_mu.tolist() == [0.1, 0.1]


@pytest.mark.parametrize(("bands", "colour"), [(("g", "r"), 1 - 0.1018), (("g", "g"), 0)])
def test_any_bands_can_be_read(bands, colour):
    stars = read({"psfMag_g": G, "psfMag_r": G - 1}, bands=bands, ebv=0.1)
    np.testing.assert_allclose(stars.photometry.colour, colour)
    np.testing.assert_allclose(stars.photometry.blue, G - 0.1 * coefficient("sdss", "g"))


def test_a_magnitude_and_a_latitude_are_told_apart():
    roles = recognise(["B", "V", "l", "b"], {}, ("B", "V"))
    assert roles == {"l": "l", "b": "b", "B": "B", "V": "V"}
    assert "B" not in recognise(["ra", "dec", "l", "b", "V"], {}, ("B", "V"))
    assert "b" not in recognise(["l", "B", "V"], {}, ("g", "i"))


def test_every_role_can_be_overruled_and_rivalry_is_mutual():
    for role in role_labels("gi"):
        overrules = {role: "mine"}
        if partner := {"ra": "dec", "dec": "ra", "l": "b", "b": "l"}.get(role):
            overrules[partner] = "other"
        assert recognise(["mine", "other", "mu"], overrules, "gi")[role] == "mine"
        assert all(role in rivals(rival, "gi") for rival in rivals(role, "gi"))


@pytest.mark.parametrize("order", ["ring", "nested"])
@pytest.mark.parametrize("frame", ["icrs", "galactic"])
def test_a_dust_map_is_read_in_its_own_order_and_frame(tmp_path, order, frame):
    lon, lat = HEALPix(64, order).healpix_to_lonlat(np.arange(12 * 64**2))
    hdu = fits.table_to_hdu(Table({"TAU": lon.deg, "EBV": (lon.deg + 4 * (lat.deg + 90)) / 1e4}))
    hdu.header.update(ORDERING=order.upper(), COORDSYS="C" if frame == "icrs" else "G")
    hdu.writeto(path := tmp_path / "dust.fits")
    sky = SkyCoord(RA, DEC, unit="deg").transform_to(frame).spherical
    light = read(OBSERVED | {"a_g": G, "a_i": I}, system="hsc", ebv=path).photometry
    expected = (sky.lon.deg + 4 * (sky.lat.deg + 90)) / 1e4
    np.testing.assert_allclose((G - light.blue) / 3.240, expected, atol=4e-4)  # half a pixel

    del hdu.header["COORDSYS"]
    hdu.writeto(path := tmp_path / "frameless.fits")
    with pytest.raises(HalodashError, match="COORDSYS"):
        read(OBSERVED, system="hsc", ebv=path)


def test_plancks_map_gives_the_reddening_of_m13(shared):
    dust = shared / "data/sky/planck_ebv_nside256_ring.fits.gz"
    table = read_table(shared / "data/clusters/an2008_M13.csv")
    stars = read_stars(table, "M13", {}, PhotometryOptions("sdss", ebv=dust))
    assert np.median(stars.photometry.blue_extinction) / 3.303 == pytest.approx(0.019, abs=0.008)
    assert stars.left_out["missing magnitude"] == np.sum((table["g"] > 99) | (table["i"] > 99))


@pytest.mark.parametrize(
    ("name", "system"),
    [
        ("exports/skyserver_Pal5.csv", "sdss"),
        ("exports/skyserver_dr14_Table1_header.csv", "sdss"),
        ("exports/gd1_data.csv", "ps1"),
        ("clusters/an2008_NGC5053.csv", "sdss"),
    ],
)
def test_real_exports_show_their_system(shared, name, system):
    stars = read_stars(read_table(shared / "data" / name), name, {}, PhotometryOptions(ebv=0.02))
    assert stars.photometry.system == system
    assert 0.2 < np.median(stars.photometry.colour) < 2
