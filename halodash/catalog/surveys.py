"""The names that archives give to their photometry."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from halodash.catalog.names import bare, first_match

SURVEYS = {"hsc": "HSC", "sdss": "SDSS", "ps1": "Pan-STARRS", "des": "DES", "lsst": "Rubin"}


@dataclass(frozen=True)
class Family:
    """The columns of one way of measuring, as names in lower case with {} for the band.

    A survey's names must match with their punctuation, which is all that tells Rubin's
    `g_psfFlux` (nJy) from Pan-STARRS's `gPSFFlux` (Jy). Names with no `system` are keys.
    """

    system: str | None
    observed: str = ""
    error: str = ""
    dereddened: str = ""
    flux: str = ""
    flux_error: str = ""
    flux_unit: str = ""

    def find(self, kind: str, band: str, columns: Sequence[str]) -> str:
        wanted = [form.format(band.lower()) for form in getattr(self, kind).split()]
        if self.system is None:
            return first_match(wanted, columns)
        return next((c for name in wanted for c in columns if c.strip().lower() == name), "")


_DES_FLUX = "1e-12 mgy"  # a zero point of 30
# Most trusted first: the product's own, then PSF photometry, then the rest.
FAMILIES = (
    Family(None, dereddened="{}0", error="{}err {}0err {}0error e{}0 sigma{}0"),
    Family("hsc", "{}_psfflux_mag", "{}_psfflux_magerr {}_psfflux_magsigma", "",
           "{}_psfflux_flux", "{}_psfflux_fluxerr {}_psfflux_fluxsigma", "nJy"),
    Family("hsc", "{}mag_psf", "{}mag_psf_err", "", "{}flux_psf", "{}flux_psf_err",
           "erg / (s cm2 Hz)"),
    Family("sdss", "psfmag_{}", "psfmagerr_{}", "", "psfflux_{}", "psffluxivar_{}", "nmgy"),
    Family("ps1", "{}meanpsfmag {}_mean_psf_mag", "{}meanpsfmagerr {}_mean_psf_mag_error"),
    Family("ps1", "{}psfmag {}stackpsfmag", "{}psfmagerr {}stackpsfmagerr", "", "{}psfflux",
           "{}psffluxerr", "Jy"),
    Family("des", "psf_mag_aper_8_{}", "psf_mag_err_aper_8_{}", "psf_mag_aper_8_{}_corrected",
           "psf_flux_aper_8_{}", "psf_flux_err_aper_8_{}", _DES_FLUX),
    Family("des", "sof_psf_mag_{}", "sof_psf_mag_err_{}", "sof_psf_mag_corrected_{}"),
    Family("des", "wavg_mag_psf_{}", "wavg_magerr_psf_{}", "wavg_mag_psf_{}_dered",
           "wavg_flux_psf_{}", "wavg_fluxerr_psf_{}", _DES_FLUX),
    Family("lsst", "{}_psfmag", "{}_psfmagerr", "", "{}_psfflux", "{}_psffluxerr", "nJy"),
    Family(None, "{}psf psf{} magpsf{} {}magpsf {}psfmag psfmag{} {}pmag {}psffluxmag",
           "{}psferr e{}psf magerrpsf{} {}psfmagerr psfmagerr{} e{}pmag {}psffluxmagerr",
           "{}psf0 {}0psf {}psfdered magpsf{}dered psfmag{}dered {}psfmagdered {}psffluxmagdered"),
    Family(None, "{} {}mag mag{}",
           "{}err {}error err{} e{} sigma{} {}sigma {}unc {}magerr {}magerror e{}mag magerr{} "
           "mag{}err",
           "{}mag0 {}0mag mag{}0 {}dered {}magdered mag{}dered deredmag{} {}dereddened",
           "{}flux flux{}", "{}fluxerr {}fluxerror fluxerr{} flux{}err e{}flux fluxivar{}"),
    Family("sdss", "modelmag_{}", "modelmagerr_{} err_{}", "dered_{}", "modelflux_{}",
           "modelfluxivar_{}", "nmgy"),
    Family("sdss", "cmodelmag_{}", "cmodelmagerr_{}"),
    Family("hsc", "{}_cmodel_mag", "{}_cmodel_magerr {}_cmodel_magsigma", "", "{}_cmodel_flux",
           "{}_cmodel_fluxerr {}_cmodel_fluxsigma", "nJy"),
    Family("hsc", "{}cmodel_mag", "{}cmodel_mag_err"),
    Family("lsst", "{}_cmodelmag", "{}_cmodelmagerr", "", "{}_cmodelflux", "{}_cmodelfluxerr",
           "nJy"),
    # Every SExtractor catalogue has these, so they do not show the survey.
    Family(None, "magauto{}", "magerrauto{}", "magauto{}dered"),
)  # fmt: skip
BRIGHTNESSES = ("dereddened", "observed", "flux")
# Columns that only one survey's tables have, whatever their photometry is called.
_HALLMARKS = {
    "sdss": {"camcol"},
    "hsc": {"i_extendedness_value", "iclassification_extendedness"},
    "des": {"coadd_object_id"},
}


def family_of(column: str, band: str) -> int | None:
    """The place in `FAMILIES` of a magnitude or flux with this name."""
    fitting = (
        rank
        for rank, family in enumerate(FAMILIES)
        if any(family.find(kind, band, [column]) for kind in BRIGHTNESSES)
    )
    return next(fitting, None)


def systems_shown(columns: Sequence[str], bands: Sequence[str] = "gri") -> set[str]:
    """The surveys whose own names are among these columns."""
    lower = [column.lower() for column in columns]
    shown = {system for system, marks in _HALLMARKS.items() if marks.intersection(lower)}
    return shown | {
        family.system
        for family in FAMILIES
        if family.system
        and any(family.find(kind, band, lower) for kind in BRIGHTNESSES for band in bands)
    }


def in_band(band: str, columns: Sequence[str]) -> list[str]:
    """The columns, without those that only look like photometry in this band.

    Gaia's `Gmag` is not g and Cousins's `I` is not i, unless the file is all in one case.
    Beside an `x`, a bare `y` or `z` is a coordinate.
    """
    joined = "".join(columns)
    others = []
    if not (joined.isupper() or joined.islower()):
        others.append(f"(?i:a|e)?{re.escape(band.swapcase())}(?i:mag)?0?")
    if band.lower() in "yz" and first_match(["x"], columns):
        others.append("(?i:[yz](k?pc)?)")
    return [c for c in columns if not any(re.fullmatch(other, bare(c)) for other in others)]
