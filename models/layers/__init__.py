"""Layers in `keras.ops` alone. Shapes: B requests, N candidates, L clicks."""
