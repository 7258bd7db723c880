"""The policy's tools, routes and waivers, as conditions on events."""

from collections.abc import Collection

from tygel.policy.control import ControlRule
from tygel.policy.model import Policy
from tygel.store.sql import any_of, literal, one_of


def is_control_event(policy: Policy) -> str:
    """The events that have their run judged. A route that is plainly allowed needs no judging."""
    conditions = ["type IN ('mandate', 'approval', 'action')", "type = 'refusal' AND kind = 'autonomy'"]
    rules = policy.rules_of(ControlRule)
    if policy.routes or any(rule.check == "forbidden_route" and rule.fails_unreported for rule in rules):
        conditions.append(f"(data_class != '' OR endpoint != '') AND NOT {route_allowed(policy)}")
    return any_of(conditions)


def is_write(policy: Policy) -> str:
    """A tool that the catalog does not know counts as a write. With no catalog, the event's word is all there is."""
    unknown = f"NOT {one_of('tool', (tool.name for tool in policy.tools))}" if policy.tools else "false"
    return f"(type = 'action' AND (effect = 'write' OR {unknown}))"


def admission(policy: Policy) -> str:
    if not policy.tools:
        return "'no_catalog'"
    writers = [tool for tool in policy.tools if tool.effect == "write"]
    admitted = [
        one_of("tool", (tool.name for tool in writers if not tool.agents)),
        pair_in(
            "toString(tool)", "toString(agent)", [(tool.name, agent) for tool in writers for agent in tool.agents or ()]
        ),
    ]
    return f"if({any_of(admitted)}, 'admitted', 'unadmitted')"


def route_allowed(policy: Policy) -> str:
    pairs = [(route.data_class, endpoint) for route in policy.routes for endpoint in route.endpoints]
    anywhere = one_of("data_class", (data_class for data_class, endpoint in pairs if endpoint == "*"))
    return any_of([pair_in("data_class", "endpoint", pairs), anywhere])


def route(policy: Policy) -> str:
    waived = any_of(
        f"data_class = {literal(waiver.data_class)} AND endpoint = {literal(waiver.endpoint)} "
        f"AND time <= {literal(waiver.expires_at)} AND {one_of('agent', waiver.agents) if waiver.agents else 'true'}"
        for waiver in policy.waivers
    )
    otherwise = "'forbidden'" if policy.routes else "'no_routes'"
    return f"multiIf({route_allowed(policy)}, 'allowed', {waived}, 'waived', {otherwise})"


def pair_in(first: str, second: str, pairs: Collection[tuple[object, object]]) -> str:
    listed = ",".join(f"({literal(one)},{literal(other)})" for one, other in pairs)
    return f"(({first}, {second}) IN ({listed}))" if pairs else "false"
