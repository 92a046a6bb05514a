"""The `halodash` command."""

from halodash.cli.commands import app

__all__ = ["app"]
