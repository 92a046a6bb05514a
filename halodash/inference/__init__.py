"""Optimisation, sampling and model comparison, for any likelihood."""
