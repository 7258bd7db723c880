"""The app's own table of routes, so that a new route is tested without anyone having to remember it."""

import re
import sys
from urllib.parse import quote

from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel

from tests.ladder.support import evaluation
from tests.support.events import at, event, hijack, run, stamp

# Needs no token at all.
OPEN = {"/healthz", "/readyz", "/signin", "/signout", "/static/{name}"}


def routes_of(app):
    """For each method and path, the names of its parameters, and whether each is required."""
    return {
        (method, route.path): dict(_parameters(route))
        for route in iter_route_contexts(app.routes)
        for method in route.methods
    }


def _parameters(route):
    for field in get_flat_params(route.dependant):
        model = field.field_info.annotation
        if isinstance(model, type) and issubclass(model, BaseModel):
            yield from ((name, inner.is_required()) for name, inner in model.model_fields.items())
        else:
            yield field.alias, field.field_info.is_required()
    for declared in (route.openapi_extra or {}).get("parameters", ()):
        yield declared["name"], declared.get("required", False)


def address(path, parameters, values, optional=()):
    """The path and query, with the required parameters and those in `optional`."""
    query = {name: values.get(name, "x") for name, required in parameters.items() if required or name in optional}
    return re.sub(r"\{(\w+)[^}]*\}", lambda found: quote(query.pop(found[1]), safe=""), path), query


def stop_the_wall_clock(monkeypatch, seconds):
    """The console's pages go by it."""
    for name, module in list(sys.modules.items()):
        if name.startswith("tygel.") and hasattr(module, "wall_clock"):
            monkeypatch.setattr(module, "wall_clock", lambda: at(seconds))


def life_of(now, word, **whose):
    """Simulated events of every type, with `word` in every name that they bring."""
    versions, first = {"prompt_version": f"{word}-prompt", **whose}, f"{word}-run"
    told = {"run_id": first, **whose}
    until = stamp(now + 600)
    return [
        run(first, now - 60, "failure", task=f"{word}-task", error_class=f"{word}-error", duration_ms=9, **versions),
        run(f"{word}-open", now - 50, "running", initiator=f"{word}-person", parent_run_id=first, **versions),
        hijack(when=now - 59, pattern_id=f"{word}-pattern", source=f"{word}-source", **told),
        event("override", now - 58, reviewer=f"{word}-reviewer", decision_ms=900, **told),
        event("refusal", now - 58, kind="policy", policy_rule=f"{word}-rule", **told),
        event("incident", now - 57, kind="harm", incident_id=f"{word}-incident", **told),
        event("mandate", now - 61, tools=[f"{word}-tool"], tenants=[whose["tenant"]], expires_at=until, **told),
        event("approval", now - 61, intent_hash=f"{word}-hash", approver=f"{word}-approver", expires_at=until, **told),
        event("action", now - 60, tool=f"{word}-tool", effect="write", intent_hash=f"{word}-hash", **told),
        event("heartbeat", now - 5, instance=f"{word}-instance", **whose),
        evaluation(now - 70, suite=f"{word}-suite", case=f"{word}-case", slice=f"{word}-slice", **versions),
    ]
