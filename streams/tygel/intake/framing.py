"""Cuts a body into one JSON text for each event, without judging them, so that a bad one fails alone."""

import codecs
import json
import re

from tygel.errors import TygelError
from tygel.events.validate import MAX_NESTING

_SPACE = re.compile(r"[ \t\r\n]*")
_skip_value = json.JSONDecoder(strict=False, parse_int=float).raw_decode


class BrokenArray(TygelError):
    """A JSON array whose elements cannot be told apart."""


def split_lines(body: bytes) -> list[bytes]:
    """JSON Lines. Blank lines are not events."""
    return [line for line in body.removeprefix(codecs.BOM_UTF8).split(b"\n") if line and not line.isspace()]


def split_json(body: bytes) -> list[bytes]:
    """One event, or an array of them."""
    body = body.removeprefix(codecs.BOM_UTF8).strip()
    if not body.startswith(b"["):
        return [body]
    # Latin-1 maps bytes to characters one to one, so positions carry over and bad UTF-8 is left to the validator.
    text = body.decode("latin-1")
    elements: list[bytes] = []
    position = _past_space(text, 1)
    while elements or text[position : position + 1] != "]":
        try:
            _, end = _skip_value(text, position)
        except json.JSONDecodeError as error:
            raise BrokenArray(f"invalid JSON in element {len(elements)}, at byte {error.pos}: {error.msg}") from None
        except RecursionError:
            raise BrokenArray(f"element {len(elements)} is nested more than {MAX_NESTING} levels deep") from None
        elements.append(body[position:end])
        position = _past_space(text, end)
        if text[position : position + 1] != ",":
            break
        position = _past_space(text, position + 1)
    if text[position:] != "]":
        raise BrokenArray(f"invalid JSON at byte {position}: expected a comma, or the array's end and nothing after")
    return elements


def _past_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
