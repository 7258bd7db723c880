"""Reads YAML into plain data that remembers its lines.

Every value stays text until the policy's types read it, so the version `1.10` is not the number 1.1,
and the tenant `no` is not false.
"""

from dataclasses import dataclass, field
from typing import Any

import yaml

from tygel.errors import TygelError

MAX_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 20
MAX_VALUES = 500_000

Path = tuple[str | int, ...]


class PolicyError(TygelError):
    """The policy was refused. The message has one line for each problem."""


@dataclass
class Document:
    name: str
    data: Any = None
    lines: dict[Path, int] = field(default_factory=dict)

    def problem(self, path: Path, message: str) -> str:
        while path and path not in self.lines:
            path = path[:-1]
        return f"{self.name}:{self.lines.get(path, 1)}: {message}"


def read_document(content: bytes | str, name: str) -> Document:
    if len(content) > MAX_BYTES:
        raise PolicyError(f"{name}: larger than the limit of {MAX_BYTES:,} bytes")
    document = Document(name)
    try:
        loader = yaml.SafeLoader(content)
        # Pasted from a web page, they look like spaces, and YAML would make them part of a key or a name.
        loader.buffer = loader.buffer.replace("\N{NO-BREAK SPACE}", " ")
        root = loader.get_single_node()
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a hook's secret address.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = "indent with spaces, not tabs" if "character '\\t'" in str(error.problem) else error.problem
        raise PolicyError(f"{name}:{line}: not valid YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        raise PolicyError(f"{name}: not UTF-8 text: {error.reason} at position {error.position}") from None
    except RecursionError:
        raise PolicyError(f"{name}: nested more than {MAX_DEPTH} levels deep") from None
    document.data = None if root is None else _plain(root, (), document)
    return document


def _plain(node: yaml.Node, path: Path, document: Document) -> Any:
    document.lines.setdefault(path, node.start_mark.line + 1)
    if len(path) > MAX_DEPTH:
        raise PolicyError(document.problem(path, f"nested more than {MAX_DEPTH} levels deep"))
    if len(document.lines) > MAX_VALUES:
        raise PolicyError(document.problem(path, f"more than {MAX_VALUES:,} values, aliases included"))
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*path, index), document) for index, item in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, path, document)
    if not node.tag.endswith(":null"):
        return node.value
    # Read as "left out", a forgotten value would widen a grant or a token to everyone.
    if not node.value and len(path) > 1:
        raise PolicyError(
            document.problem(path, f"`{path[-1]}`: has no value" if isinstance(path[-1], str) else "an empty item")
        )
    return None


def _mapping(node: yaml.MappingNode, path: Path, document: Document) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise PolicyError(document.problem(path, "a key should be a plain name"))
        name = key.value.lower()
        place = (*path, name)
        document.lines[place] = key.start_mark.line + 1
        if name in values:
            raise PolicyError(document.problem(place, f"`{key.value}` is given twice"))
        values[name] = _plain(value, place, document)
    merged = values.pop("<<", [])
    for inherited in merged if isinstance(merged, list) else [merged]:
        if not isinstance(inherited, dict):
            raise PolicyError(document.problem((*path, "<<"), "`<<` should merge a mapping"))
        values = {**inherited, **values}
    return values
