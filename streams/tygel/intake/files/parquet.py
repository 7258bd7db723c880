"""Reads Parquet. Columns that hold no field are never read."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tygel.events.columns import TIMESTAMP
from tygel.intake.files.piece import Piece
from tygel.intake.files.reading import Reading, UnreadableFile
from tygel.intake.files.tables import header_of, piece_of

_PIECE_ROWS = 32_768
_PIECE_BYTES = 16 * 1024 * 1024


def read_parquet(stream: IO[bytes], name: str, reading: Reading) -> Iterator[Piece]:
    """The stream must be able to seek. A place is a row's number, from 1."""
    reading = replace(reading, decimal=reading.decimal or ".")
    try:
        file = pq.ParquetFile(stream)
        columns = file.schema_arrow.names
        header = header_of(columns, name, reading)
        sources = {field: columns[position] for field, position in header.positions.items()}
        first = 1
        for batch in _batches(stream, file, sorted(set(sources.values()))):
            cells = {field: _as_text(batch.column(source)) for field, source in sources.items()}
            yield piece_of(name, header, cells, range(first, first + batch.num_rows), reading)
            first += batch.num_rows
    except (pa.ArrowException, OSError, UnicodeError) as error:
        # Arrow's own message may quote a value.
        raise UnreadableFile(f"{name}: damaged or unsupported Parquet ({type(error).__name__})") from None


def _batches(stream: IO[bytes], file: pq.ParquetFile, columns: list[str]) -> Iterator[pa.RecordBatch]:
    """A small file can repeat one long text in every row, so texts are read as dictionaries and measured first."""
    leaves = [file.schema.column(index).path for index in range(len(file.schema))]
    options = {"metadata": file.metadata, "buffer_size": 1024 * 1024, "pre_buffer": False}
    reader = pq.ParquetFile(stream, read_dictionary=[name for name in columns if name in leaves], **options)
    for batch in reader.iter_batches(_PIECE_ROWS, columns=columns, use_threads=False):
        texts = [column.dictionary for column in batch.columns if pa.types.is_dictionary(column.type)]
        longest_row = sum(pc.max(pc.binary_length(column)).as_py() or 0 for column in texts)
        rows = 1 + _PIECE_BYTES // (1 + longest_row)
        yield from (batch.slice(start, rows) for start in range(0, batch.num_rows, rows))


def _as_text(column: pa.Array) -> pa.Array:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _as_text(column.dictionary_decode())
    if pa.types.is_timestamp(kind) and kind.tz:
        in_utc = column.cast(TIMESTAMP, safe=False).cast(pa.timestamp("us"))
        return pc.binary_join_element_wise(in_utc.cast(pa.string()), "Z", "")
    if pa.types.is_duration(kind):
        return _as_text(pc.divide(column.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1000.0))
    if pa.types.is_nested(kind) or isinstance(kind, pa.UuidType):
        texts = [
            v if v is None else json.dumps(v, default=str, ensure_ascii=False).strip('"') for v in column.to_pylist()
        ]
        return pa.array(texts, pa.string())
    return column.cast(pa.string())
