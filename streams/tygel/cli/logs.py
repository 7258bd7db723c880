"""A server's log: one JSON object a line, or lines for people when it goes to a terminal."""

import json
import logging
import sys
from datetime import datetime
from enum import StrEnum

from tygel.clock import from_seconds, rfc3339

_STYLES = {"autonomy.revoked": "bold red", "autonomy.restored": "green", "autonomy.promoted": "green"}
_LEVEL_STYLES = {logging.WARNING: "yellow", logging.ERROR: "red", logging.CRITICAL: "red"}


class LogFormat(StrEnum):
    auto = "auto"
    json = "json"
    text = "text"


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": rfc3339(from_seconds(record.created)),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


class TerminalHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tygel.cli.show import err, plain

        fields = getattr(record, "fields", {})
        style = _STYLES.get(fields.get("type", "")) or _LEVEL_STYLES.get(record.levelno, "")
        clock = datetime.fromtimestamp(record.created).astimezone().strftime("%H:%M:%S")
        err.print(plain(clock, "dim"), plain(record.getMessage(), style))
        trace = logging.Formatter().formatException(record.exc_info) if record.exc_info else ""
        for line in filter(None, [fields.get("url"), *trace.splitlines()]):
            err.print(plain(f"         {line}", "dim"))


def start_logging(form: LogFormat) -> None:
    handler: logging.Handler = TerminalHandler()
    if form == LogFormat.json or (form == LogFormat.auto and not sys.stderr.isatty()):
        handler = logging.StreamHandler()
        handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("tygel").setLevel(logging.INFO)
    # These log each failed request, with its query. Tygel says once that ClickHouse is away.
    for name in ("clickhouse_connect", "urllib3"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    logging.captureWarnings(True)
