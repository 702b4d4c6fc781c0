"""Layers, networks, training, metrics and the gate's rules."""
