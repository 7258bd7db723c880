"""`tygel grafana`."""

import typer

app = typer.Typer()
