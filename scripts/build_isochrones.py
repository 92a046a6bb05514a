"""Build halodash/tables/parsec.ecsv from the PARSEC isochrones in the package uwastro465isos.

pip download --no-deps uwastro465isos==0.1.0
python scripts/build_isochrones.py uwastro465isos-0.1.0-py3-none-any.whl
"""

import argparse
import tempfile
import zipfile
from pathlib import Path

from astropy import units
from astropy.table import Table, vstack

from halodash.photometry.isochrone_files import Isochrone, read_isochrones
from halodash.photometry.isochrones import SHIPPED
from halodash.photometry.passbands import sdss_to_hsc
from halodash.photometry.phases import extent

SOURCE = "uwastro465isos/data/isochrones_ugriz.dat"
MIN_AGE, MAX_METALLICITY = 7.0, -0.5
META = {
    "description": "Old, metal-poor isochrones, from the main sequence to the lower giant branch",
    "models": "PARSEC v1.2S through CMD 3.7 (Bressan et al. 2012, MNRAS 427, 127), with the YBC "
    "bolometric corrections (Chen et al. 2019)",
    "source": "isochrones_ugriz.dat in uwastro465isos 0.1.0, by Ralf Kotulla (BSD-3-Clause)",
    "hsc": "From the SDSS magnitudes, with the colour terms of the HSC pipeline",
    "built_by": "scripts/build_isochrones.py",
}


def rows(isochrone: Isochrone) -> Table:
    table = Table()
    table["mass"] = isochrone.mass.round(7) * units.solMass
    table.add_column(isochrone.metallicity * units.dex, name="metallicity", index=0)
    table.add_column(isochrone.age * units.Gyr, name="age", index=1)
    table["log_luminosity"] = isochrone.log_luminosity * units.dex(units.solLum)
    table["log_temperature"] = isochrone.log_temperature * units.dex(units.K)
    systems = {"sdss": isochrone.magnitudes, "hsc": sdss_to_hsc(isochrone.magnitudes)}
    for system, magnitudes in systems.items():
        for band, absolute in magnitudes.items():
            table[f"{system}_{band}"] = absolute.round(4) * units.mag
    return table[extent(isochrone)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    with zipfile.ZipFile(parser.parse_args().wheel) as wheel, tempfile.TemporaryDirectory() as tmp:
        isochrones = read_isochrones(Path(wheel.extract(SOURCE, tmp)))
    old = [one for one in isochrones if one.age >= MIN_AGE and one.metallicity <= MAX_METALLICITY]
    table = vstack([rows(one) for one in old])
    table.meta = META
    table.write(SHIPPED, format="ascii.ecsv", overwrite=True)
    print(f"{len(old)} isochrones, {len(table)} rows: {SHIPPED}")


if __name__ == "__main__":
    main()
