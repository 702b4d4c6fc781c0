"""Whole networks, each composed from the shared layers."""
