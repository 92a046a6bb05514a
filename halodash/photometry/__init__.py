"""Isochrones, stellar populations and photometric distances."""
