"""Binned pictures of a catalogue, as plain arrays."""
