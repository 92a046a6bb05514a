"""`python -m halodash`."""

from halodash.cli import app

if __name__ == "__main__":
    app(prog_name="halodash")
