"""Commands that serve and call models."""

import typer

app = typer.Typer()
