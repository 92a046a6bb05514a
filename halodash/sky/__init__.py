"""Geometry on the celestial sphere."""
