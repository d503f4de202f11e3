"""Finished runs, as JSON in one SQLite file. Each is committed alone, so a kill loses no earlier one."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from goblin.problem.errors import GoblinError
from goblin.simulation.runner.job import Row

FORMAT = 1
SIGNATURE = int.from_bytes(b"GOBR")
PATIENCE = 60.0  # seconds to wait for another study that writes to the same file


class Kept:
    """Rows by the fingerprint of their work, and their seed."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def get(self, work: str, seed: int) -> Row | None:
        """None also for a damaged row, which is then made again."""
        query = "SELECT row FROM runs WHERE work = ? AND seed = ?"
        found = self._connection.execute(query, (work, str(seed))).fetchone()
        try:
            return {k: tuple(v) if isinstance(v, list) else v for k, v in json.loads(found[0]).items()}
        except (TypeError, ValueError, AttributeError):
            return None

    def put(self, work: str, seed: int, row: Row) -> None:
        text = json.dumps(row, default=str)
        self._connection.execute("REPLACE INTO runs VALUES (?, ?, ?)", (work, str(seed), text))


@contextmanager
def open_kept(path: Path) -> Iterator[Kept]:
    """The file is made if there is none. One that holds anything else is left as it is."""
    if not path.parent.is_dir():
        raise GoblinError(f"cannot keep runs in {path}: there is no folder {path.parent}")
    try:
        with closing(sqlite3.connect(path.resolve(), PATIENCE, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            _prepare(connection, path)
            connection.execute("COMMIT")
            yield Kept(connection)
    except sqlite3.Error as error:
        raise GoblinError(f"cannot keep runs in {path}: {error}; choose another name") from None


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    signature, version = (
        connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
    )
    if path.stat().st_size == 0:
        connection.execute("CREATE TABLE runs (work TEXT, seed TEXT, row TEXT, PRIMARY KEY (work, seed))")
        connection.execute(f"PRAGMA application_id = {SIGNATURE}")
        connection.execute(f"PRAGMA user_version = {FORMAT}")
    elif signature != SIGNATURE:
        raise GoblinError(f"{path} holds something other than kept runs; choose another name")
    elif version > FORMAT:
        raise GoblinError(
            f"{path} has format {version}, from a newer goblin; this one reads up to {FORMAT}, so upgrade it"
        )
