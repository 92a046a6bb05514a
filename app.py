"""The dashboard, for `panel serve app.py`. It opens catalogues from the data folder beside it."""

import os
from pathlib import Path

from components.server import session
from halodash.source import Source

data_dir = Path(os.environ.get("HALODASH_DATA_DIR", Path(__file__).parent / "data"))
session(Source(), data_dir).servable(title="halodash")
