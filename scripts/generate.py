"""`python -m scripts.generate` writes afresh each committed file that is made from code."""

import json
from collections.abc import Iterator
from pathlib import Path

from dashboards.build import rendered
from tygel import telemetry
from tygel.events.schema import json_schema
from tygel.events.types import EVENT_TYPES
from tygel.simulate import demo
from tygel.web import gauges

ROOT = Path(__file__).parents[1]
COMMAND = "python -m scripts.generate"

METRICS_PAGE = """# Metrics

<!-- Made by `{command}` from streams/tygel/telemetry.py. -->

`GET /metrics` serves these in Prometheus's text format. Scrape each worker directly, under `job="tygel"`, with a token
that has the role `read` for the whole fleet. `deploy/prometheus.yml` is an example. A figure that is not known is left
out, never reported as zero.

## One worker

Each describes the process that reports it, so sum the counters over workers. On Linux, the usual `process_*` metrics
come too.

{worker}

## The fleet

Each describes what all workers share, so take the `max` over workers and never the sum. Every worker reports those from
the ledger. Only the judge reports those from ClickHouse, which are up to two minutes old and left out while it is away.

{fleet}

## Bounds

No label holds a version, tenant, task or run; the [dashboards' views](dashboards.md#views) have those.

| Label | Bound |
|---|---|
| `agent`, `environment` | {agents} pairs, those in the worst state first. The rest count as `(other)` |
| `trigger_id` | The {triggers} newest standing triggers, revocations first |
| `field` | The first names that a worker sees. The rest count as `(other)` |
| `rule`, `receiver` | The policy's. A receiver goes by `hook:NAME` or `alertmanager:PLACE`, never by its address |
| `hash`, `digest` | One at a time |
| `metric` | {rates} |
"""


def files() -> dict[Path, str]:
    return {
        **{ROOT / f"schemas/events/{name}.schema.json": schema_text(name) for name in EVENT_TYPES},
        **{ROOT / "dashboards/json" / name: text for name, text in rendered().items()},
        ROOT / "docs/metrics.md": metrics_page(),
        ROOT / "deploy/tygel/demo.yaml": demo_policy(),
    }


def schema_text(event_type: str) -> str:
    return json.dumps(json_schema(event_type), indent=2) + "\n"


def metrics_page() -> str:
    return METRICS_PAGE.format(
        command=COMMAND,
        worker="\n".join(_table(telemetry.OF_WORKER)),
        fleet="\n".join(_table(telemetry.OF_FLEET)),
        agents=gauges.MOST_AGENTS,
        triggers=gauges.MOST_TRIGGERS,
        rates=_listed(gauges.RATES),
    )


def demo_policy() -> str:
    settings = (ROOT / "deploy/tygel/policy.yaml").read_text().partition("\n")[2]
    return f"# policy.yaml with the simulated fleet's grants. Made by `{COMMAND}`.\n{settings}\n{demo.POLICY}"


def _table(metrics: list[telemetry.Declared]) -> Iterator[str]:
    yield "| Name | Type | Labels | Meaning |\n|---|---|---|---|"
    for metric in metrics:
        yield f"| `{metric.name}` | {metric.type} | {_listed(metric.labels)} | {metric.meaning} |"


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
