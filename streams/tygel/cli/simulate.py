"""`tygel simulate`."""

import typer

app = typer.Typer()
