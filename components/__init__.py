"""The pipeline's steps, one a module."""
