"""Commands for A/B tests and simulated logs."""

import typer

app = typer.Typer()
