"""Halo density models and their forward-modelled likelihood."""
