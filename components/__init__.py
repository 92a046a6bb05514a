"""The dashboard. It holds no science: see the `halodash` package for that."""
