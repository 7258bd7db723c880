"""Addresses of pages, relative to the console's root so that they work behind a proxy's path prefix.

Names go in the query: in a path, a browser would resolve an agent called `..` before asking.
"""

from urllib.parse import quote, urlencode


def link(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return f"{path}?{given}" if given else path


def agent_url(agent: str, environment: str | None = None) -> str:
    return link("agent", name=agent, environment=environment)


def run_url(run_id: str) -> str:
    return link("run", id=run_id)


def trigger_url(trigger_id: str) -> str:
    return f"triggers/{quote(trigger_id, safe='')}"


LINKS = {make.__name__: make for make in (link, agent_url, run_url, trigger_url)}
