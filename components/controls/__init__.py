"""Widgets that edit the study."""
