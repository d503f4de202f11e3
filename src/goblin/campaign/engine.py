"""A log, the strategy's run that follows from it, and the file that holds both.

The run's state is kept each time a plate is planned, and later results are fed to it from the log, so
opening a campaign never plans anything again. A change that the run cannot take starts a new *segment*:
a fresh run, to which all results so far are past ones.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from itertools import dropwhile
from pathlib import Path

import numpy as np

from goblin.campaign.log import Log
from goblin.campaign.records import (
    Added,
    Amended,
    Asked,
    Changed,
    Listed,
    Place,
    Record,
    Retired,
    Told,
    Undone,
)
from goblin.campaign.setup import Setup, cells_of
from goblin.campaign.store import Store, serialise, transaction
from goblin.problem.errors import GoblinError
from goblin.problem.observations import Request, Results, Tally
from goblin.problem.problem import Problem
from goblin.strategies.protocol import Run, State, Strategy
from goblin.strategies.registry import restore

LAYOUT = "1"  # of the strategies' states and the kept status; raise it when an older one cannot be read
SHAPING = (Added, Changed, Listed, Retired)


class Engine:
    def __init__(self, path: Path | None, own: Strategy | None) -> None:
        """`own` is the user's own strategy object, since a file never names code to import."""
        self.path, self.own, self.log = path, own, Log()
        self.store: Store | None = None
        self._forget()
        self._checkpoint: tuple[int, State] | None = None  # of a campaign that has no file
        self._lost = False  # whether the file's saved run could not be read

    def _forget(self) -> None:
        self._setup: Setup | None = None
        self._run: Run | None = None
        self._tally: Tally | None = None

    @contextmanager
    def session(self, write: bool = False) -> Iterator[None]:
        """One transaction, which first takes in what others have written to the file."""
        if self.path is None or self.store is not None:
            yield
            return
        entries = None
        try:
            with transaction(self.path, write) as self.store:
                self._catch_up(self.store)
                entries = len(self.log.records)
                yield
        except BaseException:
            if write or entries is None:  # what is in memory may be ahead of the file
                self.log = Log()
                self._forget()
            raise
        finally:
            self.store = None

    def create(self, records: list[Record], force: bool) -> None:
        """The records are tried in memory first, so that a mistake leaves no file behind."""
        path, self.path = self.path, None
        self.append(*records)
        if path is not None:
            for record in records:
                serialise(record)
            with transaction(path, create=True, force=force) as store:
                for entry, record in enumerate(records):
                    store.append(entry, record, self.log.times[entry])
        self.path = path

    def current(self) -> "Engine":
        with self.session():
            return self

    @contextmanager
    def still(self) -> Iterator[None]:
        """Several looks at one moment of the campaign, whatever others write meanwhile. It holds no lock."""
        with self.session():
            _ = self.run
        path, self.path = self.path, None
        try:
            yield
        finally:
            self.path = path

    def _catch_up(self, store: Store) -> None:
        if self.log.times and store.stamp(len(self.log.times) - 1) != self.log.times[-1]:
            self.log = Log()
            self._forget()
        for record, time in store.read(len(self.log.records)):
            self.log.append(record, time)
            self._forget()

    @property
    def setup(self) -> Setup:
        if self._setup is None:
            self._setup = Setup.of(self.log.records)
        return self._setup

    @property
    def problem(self) -> Problem:
        return self.setup.problem

    @property
    def strategy(self) -> Strategy:
        return restore(self.setup.settings["strategy"], self.own)

    @property
    def pending(self) -> Request:
        return Request.from_wells(cells_of(self.problem, [well.place for well in self.log.pending.values()]))

    @property
    def tally(self) -> Tally:
        if self._tally is None:
            self._tally = Tally.empty(*self.problem.measurable.shape)
            for batch in self._batches(0, all_past=True):
                self._tally = self._tally.plus(batch)
        return self._tally

    @property
    def run(self) -> Run:
        if self._run is None:
            with self.session():
                checkpoint = self._checkpoint if self.store is None else self.store.kept("run", LAYOUT)
            entries, state = checkpoint or (0, None)
            self._lost = checkpoint is None and bool(self.log.plates)
            if any(self._starts_segment(entry, entries) for entry in range(entries, len(self.log.records))):
                entries, state = 0, None
            run = self.strategy.start(self.problem, self._rng(), state)
            for batch in self._batches(entries, all_past=state is None):
                run.observe(batch)
            self._run = run
        return self._run

    def append(self, *records: Record, own: Strategy | None = None) -> None:
        """Log the records, unless they leave a problem that the strategy cannot start on."""
        if any(isinstance(record, SHAPING) for record in records):
            setup = Setup.of([*self.log.records, *records])
            strategy = restore(setup.settings["strategy"], own or self.own)
            if not setup.problem.question.repeats and not getattr(strategy, "single_wells", False):
                raise GoblinError("this strategy needs to repeat pairs; allow repeats, or use 'posterior'")
            strategy.start(setup.problem, np.random.default_rng(0))
            self._forget()
            self._setup, self.own = setup, own or self.own
        for record in records:
            entry, time = len(self.log.records), datetime.now(UTC).isoformat(timespec="microseconds")
            if self.store is not None:
                self.store.append(entry, record, time)
            self.log.append(record, time)
            if isinstance(record, Told):
                for batch in self._batches(entry, all_past=False):
                    self._tally = self._tally and self._tally.plus(batch)
                    if self._run is not None:
                        self._run.observe(batch)
            elif not isinstance(record, Asked):
                self._run = self._tally = None

    @property
    def restarted(self) -> bool:
        """Whether the present strategy had planned a plate before its latest segment began."""
        checkpoint, found = 0, False
        for entry, record in enumerate(self.log.records):
            if isinstance(record, Changed) and "strategy" in record.settings:
                checkpoint, found = 0, False
            found |= bool(checkpoint) and self._starts_segment(entry, checkpoint)
            checkpoint = entry + 1 if isinstance(record, Asked) else checkpoint
        return found or (self._lost and bool(checkpoint))

    @property
    def switched(self) -> bool:
        """Whether another strategy planned some of the plates."""
        planned = dropwhile(lambda record: not isinstance(record, Asked), self.log.records)
        return any(isinstance(record, Changed) and "strategy" in record.settings for record in planned)

    def keep(self, name: str, state: State) -> None:
        """Save something that took long to work out, if the file can be written just now."""
        if self.path is not None:
            with (
                suppress(GoblinError),
                (
                    nullcontext(self.store)
                    if self.store
                    else transaction(self.path, write=True, patience=0.2)
                ) as store,
            ):
                if store.stamp(len(self.log.times) - 1) == self.log.times[-1]:
                    store.keep(name, len(self.log.records), LAYOUT, state)

    def kept(self, name: str) -> State | None:
        """What `keep` saved, if nothing has been logged since."""
        found = self.store and self.store.kept(name, LAYOUT)
        return found[1] if found and found[0] == len(self.log.records) else None

    def save_run(self) -> None:
        """After planning, which can move a run on even when it asks for nothing."""
        self._checkpoint = (len(self.log.records), self.run.state())
        if self.store is not None:
            self.store.drop("status")
            self.store.keep("run", self._checkpoint[0], LAYOUT, self._checkpoint[1])

    def _rng(self) -> np.random.Generator:
        """Stream 0 is the strategy's; plate k is shuffled by stream k."""
        return np.random.default_rng(np.random.SeedSequence(self.setup.settings["seed"], spawn_key=(0,)))

    def _starts_segment(self, entry: int, checkpoint: int) -> bool:
        """Whether this entry changes what a run saved at `checkpoint` has already taken as given."""
        record = self.log.records[entry]
        if isinstance(record, Changed):
            return set(record.settings) != {"budget"}
        if isinstance(record, Undone):
            return record.entry < checkpoint
        if isinstance(record, Amended):
            return record.replaces is not None and record.replaces < checkpoint
        return not isinstance(record, Asked | Told)

    def _batches(self, since: int, all_past: bool) -> Iterator[Results]:
        """Results as the strategy sees them: on the working scale, past ones first."""
        problem = self.problem
        groups: list[list[tuple[int, Place, float]]] = [[], []]
        for trial, place, value in self.log.results(since):
            groups[trial is not None and not all_past].append(
                (-1 if trial is None else self.log.wells[trial].plate, place, value)
            )
        for asked, rows in enumerate(groups):
            if rows:
                plates, where, values = zip(*sorted(rows), strict=True)
                working = problem.question.to_working(np.array(values))
                yield Results.from_wells(cells_of(problem, where), working, np.array(plates), past=not asked)
