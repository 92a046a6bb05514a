"""Plots and readouts of the state."""
