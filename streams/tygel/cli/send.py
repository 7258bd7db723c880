"""`tygel send`."""

import json
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

import typer

from tygel.cli import files as given
from tygel.cli.options import DEFAULT_DATA, DEFAULT_URL, AsJson, DataFolder, Url
from tygel.figures import counted

if TYPE_CHECKING:
    from tygel.cli.sinks import Sink
    from tygel.intake.files import Piece
    from tygel.intake.files.reading import Reading

app = typer.Typer()


@dataclass
class Sent:
    accepted: int = 0
    rejected: int = 0
    rejects: list[tuple[str, str]] = field(default_factory=list)
    unknown_fields: Counter[str] = field(default_factory=Counter)


@app.command()
@given.with_reading_options
def send(
    reading: "Reading",
    files: given.Files,
    url: Url = DEFAULT_URL,
    data: DataFolder = DEFAULT_DATA,
    kafka: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Send to this Kafka instead.")] = None,
    topic: Annotated[str | None, typer.Option(help="With --kafka. The default is tygel.events.")] = None,
    as_json: AsJson = False,
) -> None:
    """Send events from files to a running Tygel, or to Kafka. Exits with 1 unless every one was delivered."""
    from tygel.cli.client import Client
    from tygel.cli.sinks import HttpSink, KafkaSink

    if topic and not kafka:
        raise typer.BadParameter("--topic needs --kafka")
    sink: Sink = KafkaSink(kafka, topic) if kafka else HttpSink(Client(url, data))
    sent = Sent()
    try:
        with closing(sink), given.progress_bar() as bar:
            for piece in given.pieces_of(files, reading, bar, "Sending"):
                _send_piece(piece, sink, sent)
    finally:
        if sent.accepted or sent.rejected:
            _report(sent, as_json)
    raise typer.Exit(1 if sent.rejected else 0)


def _send_piece(piece: "Piece", sink: "Sink", sent: Sent) -> None:
    """Events are validated here first, so that neither a rejected one nor an unknown field leaves this machine."""
    batch = piece.validated()
    reasons = {rejection.index: rejection.reason for rejection in batch.rejected}
    good = [index for index in range(len(piece.texts)) if index not in reasons]
    texts = [piece.texts[index] for index in good]
    if batch.unknown_fields - piece.unknown_columns:
        texts = list(map(_known_part, texts))
    reasons |= {good[r.index]: r.reason for r in sink.send(texts)}
    sent.accepted += len(piece.texts) - len(reasons)
    sent.rejected += len(reasons)
    sent.unknown_fields += batch.unknown_fields
    shown = sorted(reasons)[: given.MOST_REJECTS_SHOWN - len(sent.rejects)]
    sent.rejects += [(piece.place(index), reasons[index]) for index in shown]


def _known_part(text: bytes) -> bytes:
    from pydantic_core import from_json, to_json

    from tygel.events.schema import fields_of

    event = from_json(text)
    known = fields_of(event["type"])
    return to_json({name: value for name, value in event.items() if name in known})


def _report(sent: Sent, as_json: bool) -> None:
    given.show_left_out(sent.rejects, sent.rejected, sent.unknown_fields)
    if as_json:
        print(json.dumps({"accepted": sent.accepted, "rejected": sent.rejected, "unknown_fields": sent.unknown_fields}))
    else:
        print(f"{counted(sent.accepted, 'event')} accepted, {sent.rejected:,} rejected.")
