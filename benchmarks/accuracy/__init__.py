"""Accuracy on real and simulated logs: the tables of docs/models.md."""
