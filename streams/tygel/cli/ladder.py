"""The commands that move an agent on the ladder."""

import typer

app = typer.Typer()
