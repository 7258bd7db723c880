"""Writes a policy's values as YAML."""

import re
from collections.abc import Mapping
from datetime import timedelta

import yaml

from tygel.policy.values import spelled


def flow(value: object) -> str:
    """On one line, whatever the text holds. PyYAML would fold a line break, and then a remark could not follow."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow, value)) + "]"
    if isinstance(value, timedelta):
        return spelled(value)
    if not isinstance(value, str):
        return str(value).lower()
    style = None if re.fullmatch(r"\w[\w.-]*", value, re.ASCII) else '"'
    # What a terminal would not show as it is, such as a change of writing direction, is escaped.
    return yaml.safe_dump(
        [value], default_style=style, default_flow_style=True, allow_unicode=value.isprintable(), width=10**6
    )[1:-2]
