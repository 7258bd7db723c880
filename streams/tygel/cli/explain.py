"""`tygel explain`."""

import typer

app = typer.Typer()
