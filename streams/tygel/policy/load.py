"""Loads a policy file over the defaults, or says line by line why it cannot."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache, reduce
from operator import getitem
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from tygel.bundled import bundled
from tygel.policy.document import Document, PolicyError, read_document
from tygel.policy.model import Policy

MAX_PROBLEMS = 20
_REQUIRED_KEYS = ("kind", "when", "metric", "max_rate", "check")
_flag = TypeAdapter(bool)
# 1,000 could be one or a thousand, and stays refused.
_DECIMAL_COMMA = re.compile(r"(?![1-9]\d{0,2},\d{3}$)\d+,\d+ ?%?")


def load_policy(file: Path | None) -> Policy:
    """With no file, the default rules."""
    try:
        return parse_policy(file.read_bytes(), str(file)) if file else parse_policy("")
    except OSError as error:
        raise PolicyError(f"{file}: {error.strerror}") from None


def parse_policy(content: bytes | str, name: str = "policy") -> Policy:
    document = read_document(content, name)
    if not isinstance(document.data, dict | None):
        raise PolicyError(document.problem((), "a policy should be a mapping, with keys such as `grants` and `rules`"))
    # A section whose lines are all commented out is an empty section.
    data = {
        key: value
        for key, value in (document.data or {}).items()
        if value is not None or key not in Policy.model_fields
    }
    if isinstance(data.setdefault("rules", []), list):
        data["rules"] = _over_defaults(data["rules"], document, keep_others=_wants_defaults(data))
    while True:
        try:
            return Policy.model_validate(data)
        except ValidationError as error:
            errors = error.errors()
        if not [details for details in errors if _respell(details, data)]:
            problems = (_problem(details, data, document) for details in errors[:MAX_PROBLEMS])
            raise PolicyError("\n".join(dict.fromkeys(problems)))


def _respell(details: ErrorDetails, data: Any) -> bool:
    """Mends a choice in other letter case, or a decimal comma. Only the types know which values are not names."""
    path = [*_data_path(details["loc"], data), *(["kind"] if details["type"] == "union_tag_invalid" else [])]
    if not path or not isinstance(value := (holder := reduce(getitem, path[:-1], data))[path[-1]], str):
        return False
    if details["type"] in ("literal_error", "union_tag_invalid") and value.lower() in _choices(details):
        holder[path[-1]] = value.lower()
    elif details["type"] == "float_parsing" and _DECIMAL_COMMA.fullmatch(value):
        holder[path[-1]] = value.replace(",", ".")
    return bool(holder[path[-1]] != value)


def _choices(details: ErrorDetails) -> list[str]:
    return re.findall(r"'([^']+)'", details["ctx"].get("expected") or details["ctx"]["expected_tags"])


def _wants_defaults(data: dict[str, Any]) -> bool:
    try:
        return _flag.validate_python(data.get("default_rules", True))
    except ValidationError:
        return True


@cache
def _default_rules() -> dict[str, Any]:
    file = bundled("alerts/policy.yaml")
    return {rule["name"]: rule for rule in read_document(file.read_bytes(), file.name).data["rules"]}


def _over_defaults(rules: list[Any], document: Document, keep_others: bool) -> list[Any]:
    """A rule that is whole by itself replaces the default of that name. Any other changes only what it says."""
    defaults = _default_rules()
    merged, names = [], []
    for index, rule in enumerate(rules):
        name = rule.get("name") if isinstance(rule, dict) else None
        if isinstance(name, str):
            if name in names:
                raise PolicyError(document.problem(("rules", index), f"two rules are named `{name}`"))
            if name in defaults and _amends(rule, defaults[name]):
                rule = {**defaults[name], **rule}
            elif "kind" not in rule and not get_close_matches("kind", map(str, rule)):
                message = f"rule `{name}` has no `kind`, and no default rule has that name{_hint(name, list(defaults))}"
                raise PolicyError(document.problem(("rules", index), message))
            names.append(name)
        merged.append(rule)
    return merged + [rule for name, rule in defaults.items() if keep_others and name not in names]


def _amends(rule: dict[str, Any], default: dict[str, Any]) -> bool:
    lacking = default.keys() - rule.keys()
    return rule.get("kind", default["kind"]) == default["kind"] and not lacking.isdisjoint(_REQUIRED_KEYS)


def _problem(details: ErrorDetails, data: Any, document: Document) -> str:
    path = tuple(_data_path(details["loc"], data))
    keys = [part for part in path if isinstance(part, str)]
    key, value, context = keys[-1] if keys else "policy", details["input"], details.get("ctx", {})
    match details["type"]:
        case "extra_forbidden":
            message = f"unknown key `{key}`{_hint(key, _known_keys(details['loc'][:-1]))}"
        case "missing":
            message = f"`{details['loc'][-1]}` is required"
        case "union_tag_not_found":
            typo = get_close_matches("kind", value) if isinstance(value, dict) else []
            message = f"unknown key `{typo[0]}`; did you mean `kind`?" if typo else "`kind` is required"
        case "literal_error" | "union_tag_invalid":
            choices = _choices(details)
            if "tag" in context:
                path, key, value = (*path, "kind"), "kind", context["tag"]
            what = f"unknown key `{value}`" if details["loc"][-1] == "[key]" else f"`{key}` cannot be `{value}`"
            message = f"{what}{_hint(str(value), choices)} The choices are {', '.join(choices)}."
        case "model_type" | "model_attributes_type" | "dict_type":
            message = f"`{key}`: should hold keys with values"
        case "tuple_type":
            message = f"`{key}`: should be a list"
        case _:
            said = re.sub(r"^(Value error, |Input |String |Tuple |Value )", "", details["msg"])
            subject = f"rule `{value.get('name')}`" if key == "rules" and isinstance(value, dict) else f"`{key}`"
            message = f"{subject}: {said}"
    return document.problem(path, message)


def _data_path(location: tuple[str | int, ...], data: Any) -> Iterator[str | int]:
    """Pydantic's locations also name union members, which are not in the file."""
    for part in location:
        in_mapping = isinstance(data, dict) and part in data
        if in_mapping or (isinstance(data, list) and isinstance(part, int) and part < len(data)):
            data = data[part]
            yield part


def _known_keys(location: tuple[str | int, ...]) -> list[str]:
    models: list[type[BaseModel]] = [Policy]
    for part in location:
        fields = [model.model_fields[str(part)] for model in models if part in model.model_fields]
        tagged = [m for m in models if "kind" in m.model_fields and part in get_args(m.model_fields["kind"].annotation)]
        models = tagged or [model for field in fields for model in _models_in(field.annotation)] or models
    return [name for model in models for name in model.model_fields]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _models_in(inner)


def _hint(wrong: str, known: list[str]) -> str:
    nearest = get_close_matches(wrong.lower(), known, n=1, cutoff=0.4)
    return f"; did you mean `{nearest[0]}`?" if nearest else "."
