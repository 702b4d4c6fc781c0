"""Commands that score and compare models."""

import typer

app = typer.Typer()
