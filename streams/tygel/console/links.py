"""Addresses of pages, relative to the console's root so that they work behind a proxy's path prefix.

Names go in the query: in a path, a browser would resolve an agent called `..` before asking.
"""

from urllib.parse import quote, urlencode

from tygel.autonomy.scope import Scope
from tygel.events.types import CONFIGURATION_KEYS


def link(path: str, /, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return f"{path}?{given}" if given else path


def agent_url(agent: str, environment: str | None = None) -> str:
    return link("agent", name=agent, environment=environment)


def compare_url(newer: Scope, older: Scope) -> str:
    """What `older` leaves out is as in `newer`."""
    own = {key: newer[key] for key in CONFIGURATION_KEYS if key in newer}
    return link("compare", **own, **{f"was_{key}": value for key, value in older.items() if own.get(key) != value})


def run_url(run_id: str) -> str:
    return link("run", id=run_id)


def trigger_url(trigger_id: str) -> str:
    return f"triggers/{quote(trigger_id, safe='')}"


LINKS = {make.__name__: make for make in (link, agent_url, compare_url, run_url, trigger_url)}
