"""`tygel send`."""

import typer

app = typer.Typer()
