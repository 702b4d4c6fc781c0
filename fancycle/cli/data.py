"""Commands that read users' files."""

import typer

app = typer.Typer()
