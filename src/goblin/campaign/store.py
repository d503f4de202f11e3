"""The campaign's file: one SQLite database that holds the log. docs/files.md describes the format."""

import io
import json
import sqlite3
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from goblin.campaign.records import KINDS, Record
from goblin.problem.errors import GoblinError
from goblin.strategies.protocol import State

FORMAT = 1
SIGNATURE = int.from_bytes(b"GOBL")
PATIENCE = 600.0  # seconds to wait for another command

_SCHEMA = (
    "CREATE TABLE log (entry INTEGER PRIMARY KEY, time TEXT, kind TEXT, body TEXT)",
    "CREATE TABLE kept (name TEXT PRIMARY KEY, entries INTEGER, layout TEXT, body BLOB)",
    f"PRAGMA application_id = {SIGNATURE}",
    f"PRAGMA user_version = {FORMAT}",
)


class Store:
    """What one transaction may do. Besides the log it keeps named arrays that could be made again."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection, self._path = connection, path

    def read(self, start: int) -> Iterator[tuple[Record, str]]:
        query = "SELECT entry, time, kind, body FROM log WHERE entry >= ? ORDER BY entry"
        for expected, (entry, time, kind, body) in enumerate(
            self._connection.execute(query, (start,)), start
        ):
            try:
                record = KINDS[kind](**json.loads(body))
            except (KeyError, TypeError, ValueError):
                record = None
            if record is None or entry != expected:
                raise GoblinError(
                    f"{self._path} is damaged at entry {expected + 1} of its log; restore a backup"
                )
            yield record, time

    def stamp(self, entry: int) -> str | None:
        """When an entry was made, which tells this log from another that has taken its place."""
        row = self._connection.execute("SELECT time FROM log WHERE entry = ?", (entry,)).fetchone()
        return row and str(row[0])

    def append(self, entry: int, record: Record, time: str) -> None:
        body = serialise(record)
        self._connection.execute(
            "INSERT INTO log VALUES (?, ?, ?, ?)", (entry, time, type(record).__name__.lower(), body)
        )

    def keep(self, name: str, entries: int, layout: str, state: State) -> None:
        """Store arrays that stand for the log's first `entries`. `layout` names what can read them."""
        buffer, arrays = io.BytesIO(), {key: np.asarray(value) for key, value in state.items()}
        if odd := [key for key, array in arrays.items() if array.dtype.hasobject]:
            raise GoblinError(f"a strategy's state must be plain numbers and arrays, and {odd[0]!r} is not")
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for key, array in arrays.items():
                with archive.open(f"{key}.npy", "w", force_zip64=True) as file:
                    np.save(file, array, allow_pickle=False)
        self._connection.execute(
            "REPLACE INTO kept VALUES (?, ?, ?, ?)", (name, entries, layout, buffer.getvalue())
        )

    def drop(self, name: str) -> None:
        self._connection.execute("DELETE FROM kept WHERE name = ?", (name,))

    def kept(self, name: str, layout: str) -> tuple[int, dict[str, Any]] | None:
        query = "SELECT entries, body FROM kept WHERE name = ? AND layout = ?"
        if (row := self._connection.execute(query, (name, layout)).fetchone()) is None:
            return None
        try:
            with np.load(io.BytesIO(row[1]), allow_pickle=False) as arrays:
                return int(row[0]), {
                    key: array if array.ndim else array.item() for key, array in arrays.items()
                }
        except (ValueError, EOFError, zipfile.BadZipFile):
            return None  # only the log is precious


def serialise(record: Record) -> str:
    return json.dumps(vars(record), default=_refuse, separators=(",", ":"))


def _refuse(value: object) -> None:
    raise GoblinError(f"a stored campaign holds text and numbers, so it cannot hold {value!r}")


@contextmanager
def transaction(
    path: Path, write: bool = False, create: bool = False, force: bool = False, patience: float = PATIENCE
) -> Iterator[Store]:
    """All or nothing, and one writer at a time. With `create`, the file must be new, empty or `force`d."""
    if not create and not path.is_file():
        raise GoblinError(f"there is no campaign file {path}")
    if create and not path.parent.is_dir():
        raise GoblinError(f"cannot write {path}: there is no folder {path.parent}")
    if (
        create
        and not force
        and path.is_file()
        and path.stat().st_size
        and not Path(f"{path}-journal").exists()
    ):
        raise _exists(path)
    try:
        address = f"{path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}"
        with closing(sqlite3.connect(address, patience, isolation_level=None, uri=True)) as connection:
            connection.execute("PRAGMA synchronous = EXTRA")
            connection.execute("BEGIN IMMEDIATE" if write or create else "BEGIN")
            if create:
                _lay_out(connection, path, force)
            _check(connection, path)
            yield Store(connection, path)
            connection.execute("COMMIT")  # closing without it rolls everything back
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            raise _foreign(path) from None
        raise GoblinError(f"cannot use {path}, which is left as it was: {error}") from None


def _lay_out(connection: sqlite3.Connection, path: Path, force: bool) -> None:
    if connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        if not force:
            raise _exists(path)
        _check(connection, path)  # even force replaces only a campaign
        connection.execute("DROP TABLE log")
        connection.execute("DROP TABLE kept")
    for statement in _SCHEMA:
        connection.execute(statement)


def _check(connection: sqlite3.Connection, path: Path) -> None:
    signature, version = (
        connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
    )
    if signature != SIGNATURE:
        raise _foreign(path)
    if version > FORMAT:
        raise GoblinError(
            f"{path} has format {version}, from a newer goblin; this one reads up to {FORMAT}, so upgrade it"
        )


def _exists(path: Path) -> GoblinError:
    return GoblinError(f"{path} exists already; choose another name, or pass --force to replace it")


def _foreign(path: Path) -> GoblinError:
    return GoblinError(f"{path} is not a goblin campaign")
