"""Commands that run or schedule the pipeline."""

import typer

app = typer.Typer()
