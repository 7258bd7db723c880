"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_LISTEN = "127.0.0.1:8750"
DEFAULT_URL = f"http://{DEFAULT_LISTEN}"
DEFAULT_DATA = Path("tygel-data")

PolicyFile = Annotated[
    Path | None, typer.Option("--policy", envvar="TYGEL_POLICY", help="The policy file. Without it, the default rules.")
]
DataFolder = Annotated[Path, typer.Option("--data", envvar="TYGEL_DATA", help="The embedded install's data folder.")]
Url = Annotated[
    str, typer.Option("--url", envvar="TYGEL_URL", help="Where Tygel listens. TYGEL_TOKEN holds the token.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
