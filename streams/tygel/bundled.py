"""Finds `schemas/`, `alerts/` and `dashboards/`, inside the wheel or at the root of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def bundled(relative: str) -> Path:
    in_wheel = _PACKAGE / "_bundled"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parents[1]) / relative
