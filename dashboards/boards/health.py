"""Tygel's own health, from Prometheus alone."""

from dashboards.panels import chart, figure, prometheus_board, with_sections
from dashboards.sources import current, history, of_job


def board():
    onto = prometheus_board("health", "own health", "Whether Tygel takes events in, judges them and is heard.")
    return with_sections(onto, {"Now": _now(), "Intake": _intake(), "Judge and delivery": _judge(), "Workers": _load()})


def _now():
    return [
        figure("Workers", "Those that answer.", current(f"sum({of_job('up')})"), words={0: ("None", "red")}),
        figure(
            "Judges",
            "There should be one.",
            current(f"sum({of_job('tygel_judge')})"),
            bad_from=2,
            words={0: ("None", "red")},
        ),
        figure(
            "Gate",
            "While judging is stalled, the gate gives at most the default level.",
            _worst("tygel_stalled"),
            words={0: ("Normal", "green"), 1: ("Stalled", "red")},
        ),
        figure(
            "Intake behind", "A revocation comes this late.", _worst("tygel_intake_behind_seconds"), "s", bad_from=60
        ),
        figure(
            "Oldest undelivered",
            "How long a decision has waited for a hook.",
            current(f"max({of_job('tygel_oldest_undelivered_seconds')}) or 0 * max({of_job('tygel_ledger_sequence')})"),
            "s",
            bad_from=60,
        ),
        figure(
            "Policy file",
            "When an edit is refused, the last good policy stays in force.",
            _worst("tygel_policy_reload_failing"),
            words={0: ("In force", "green"), 1: ("Refused", "red")},
        ),
    ]


def _intake():
    return [
        chart("Events accepted", "Stored durably, each second.", _pace("tygel_events_accepted_total", "source"), "cps"),
        chart("Events rejected", "Each is lost to judging.", _pace("tygel_events_rejected_total", "source"), "cps"),
        chart("Unknown fields", "Dropped; often a typo.", _pace("tygel_unknown_fields_total", "field"), "cps"),
        chart("Intake behind", "How old the news is.", _level("tygel_intake_behind_seconds", "instance"), "s"),
        chart(
            "Kafka lag", "Records not yet stored. No data without Kafka.", _level("tygel_kafka_lag_records", "topic")
        ),
        chart("Unattributed events", "Recent events whose run has not arrived.", _level("tygel_unattributed_events")),
    ]


def _judge():
    looks = f"sum by (le, look) (rate({of_job('tygel_look_seconds_bucket')}[$__rate_interval]))"
    return [
        chart(
            "Time for a look",
            "The 95th percentile. Urgent looks find blockers, and thorough ones drift.",
            history(f"histogram_quantile(0.95, {looks})", "{{look}}"),
            "s",
        ),
        chart("Who judges", "1 on the judge.", _level("tygel_judge", "instance")),
        chart("ClickHouse errors", "Statements that failed.", _pace("tygel_store_errors_total", "instance"), "cps"),
        chart("Deliveries", "Attempts each second.", _pace("tygel_deliveries_total", "receiver", "result"), "cps"),
        chart(
            "Undelivered",
            "Decisions that wait. No data without hooks.",
            _level("tygel_undelivered_messages", "receiver"),
        ),
        chart("Ledger", "Its length. It never falls.", _level("tygel_ledger_sequence", "instance")),
    ]


def _load():
    return [
        chart("CPU", "Of one core.", _pace("process_cpu_seconds_total", "instance"), "percentunit", width=12),
        chart("Memory", "Resident.", _level("process_resident_memory_bytes", "instance"), "bytes", width=12),
    ]


def _worst(gauge: str):
    return current(f"max({of_job(gauge)})")


def _level(gauge: str, label: str = "job"):
    return history(f"max by ({label}) ({of_job(gauge)})", _legend(label))


def _pace(counter: str, *labels: str):
    return history(f"sum by ({', '.join(labels)}) (rate({of_job(counter)}[$__rate_interval]))", _legend(*labels))


def _legend(*labels: str) -> str:
    return " ".join("{{" + label + "}}" for label in labels)
