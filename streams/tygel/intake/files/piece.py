"""What every file reader hands on."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from tygel.events.validate import Batch
from tygel.intake.files.reading import BadRow
from tygel.intake.reread import validate_or_reread


@dataclass
class Piece:
    """Some of a file's events as JSON texts, not yet validated."""

    file: str
    texts: list[bytes]
    # Each text's line in the file, or its row where the format has no lines.
    lines: Sequence[int]
    bytes_read: int = 0
    # By index: why the reader could make no event of this row.
    faults: dict[int, str] = field(default_factory=dict)
    unknown_columns: Counter[str] = field(default_factory=Counter)
    # Spells an event the standard way, or raises `BadRow`. It is slow, so only rejected texts are given to it.
    respell: Callable[[bytes], bytes] | None = None

    def place(self, index: int) -> str:
        return f"{self.file}:{self.lines[index]}"

    def validated(self) -> Batch:
        """Afterwards, `texts` holds each event as the validator last saw it."""
        for index in self.faults:
            self.texts[index] = b""
        batch = validate_or_reread(self.texts, self._reread)
        return replace(batch, unknown_fields=batch.unknown_fields + self.unknown_columns)

    def _reread(self, index: int) -> list[bytes] | None:
        if index in self.faults:
            raise BadRow(self.faults[index])
        if not self.respell:
            return None
        self.texts[index] = self.respell(self.texts[index])
        return [self.texts[index]]
