"""Secrets that an embedded install makes for itself, in its data folder."""

import os
import secrets
from pathlib import Path


def own_secret(file: Path) -> str:
    """Made on first use, readable by its owner alone."""
    if not file.exists():
        draft = file.with_suffix(".new")
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as stream:
            stream.write(secrets.token_urlsafe(32) + "\n")
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    return file.read_text().strip()
