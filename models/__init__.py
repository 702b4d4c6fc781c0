"""Layers, networks, training, metrics and gate rules."""
