"""Which model last served each alias."""

from tygel.store.database import Database


class ServedModels:
    def __init__(self, database: Database) -> None:
        self._database = database

    def refresh(self) -> None:
        """Every worker calls this about once a second. It blocks, and may raise `StoreError`."""
