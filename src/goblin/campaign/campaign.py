"""The loop that a laboratory runs: ask for a plate, tell its results, look at the verdict."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from goblin.campaign import asking, exporting, looking, views
from goblin.campaign.checks import whole
from goblin.campaign.engine import Engine
from goblin.campaign.intake import Receipt, read_outcome, read_results, read_trial
from goblin.campaign.ranking import estimate_table, leaders
from goblin.campaign.records import Amended, Changed, Listed, Record, Retired, Undone
from goblin.campaign.setup import Setup, added, changed, listed, positions, spoken_names
from goblin.campaign.status import Status
from goblin.problem.errors import GoblinError
from goblin.problem.items import ItemsLike
from goblin.problem.question import Question
from goblin.strategies.protocol import Strategy
from goblin.strategies.registry import DEFAULT, name_of, resolve
from goblin.tables.complaints import refuse_if_any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CHANGEABLE = ("tolerance", "confidence", "budget", "noise", "strategy")


class Campaign:
    """A search for the best pair of a left and a right item, in each task.

    Args:
        left, right: a list of ids, a 2-D array of features (ids are row numbers), or a DataFrame of
            features indexed by id. Without `right`, the search is over the left items alone.
        tasks: ids of related screens over the same items; each gets its own answer.
        tolerance: the smallest difference worth finding, in the values' units. It may be 0.
        confidence: the chance that each task's answer is right; with `joint`, that all of them are.
        noise: the SD of one measurement; learned when None.
        goal: whether the best value is the largest or the smallest.
        model: "exact" if the mean is bilinear in the features as given, with no intercept;
            "flexible" standardises the features and adds a constant.
        transform: "log" for skewed values; the tolerance is then a fraction.
        bounds: (low, high) that true means cannot leave.
        budget: the most results in all, past ones included. Failed wells are not counted.
        measurable, candidates: DataFrames of the ids that can be run, and that can be the answer.
        strategy: a name, or a configured object such as `goblin.Goblin(rank=2)`.
        seed: the same inputs and seed give the same plates.
        repeats: False if no pair may be measured twice.
        names: your own words for "left", "right", "task" and "value", for the status and the report.
        path: a new file to keep the campaign in, which `Campaign.open` resumes; `force` replaces one.
    """

    def __init__(
        self,
        left: ItemsLike,
        right: ItemsLike | None = None,
        tasks: Iterable[Hashable] | None = None,
        *,
        tolerance: float,
        confidence: float = 0.95,
        joint: bool = False,
        noise: float | None = None,
        goal: Literal["max", "min"] = "max",
        model: Literal["flexible", "exact"] = "flexible",
        transform: Literal["log"] | None = None,
        bounds: tuple[float, float] | None = None,
        budget: int | None = None,
        measurable: pd.DataFrame | None = None,
        candidates: pd.DataFrame | None = None,
        strategy: str | Strategy = DEFAULT,
        seed: int = 0,
        repeats: bool = True,
        names: Mapping[str, str] | None = None,
        path: str | Path | None = None,
        force: bool = False,
    ) -> None:
        question = Question(
            tolerance=tolerance,
            confidence=confidence,
            joint=joint,
            noise=noise,
            goal=goal,
            model=model,
            transform=transform,
            bounds=bounds,
            budget=budget,
            repeats=repeats,
        )
        settings = {"strategy": strategy, "seed": whole("seed", seed, least=0), "names": spoken_names(names)}
        records: list[Record] = [changed(vars(question) | settings), added("left", left)]
        records += [added(role, ids) for role, ids in (("right", right), ("task", tasks)) if ids is not None]
        for mask, table in (("measurable", measurable), ("candidates", candidates)):
            if table is not None:
                records.append(
                    listed(mask, table, Setup.of(r for r in records if not isinstance(r, Listed)).problem)
                )
        self._engine = Engine(None if path is None else Path(path), resolve(strategy))
        self._engine.create(records, force)

    @classmethod
    def open(cls, path: str | Path, strategy: Strategy | None = None) -> "Campaign":
        """Resume a stored campaign. One that uses your own strategy class needs that object again."""
        campaign = cls.__new__(cls)
        campaign._engine = Engine(Path(path), strategy and resolve(strategy))
        with campaign._engine.session():
            return campaign

    # Plates and results

    def ask(
        self,
        n: int | None = None,
        *,
        without: Mapping[str, Any] | None = None,
        max_left: int | None = None,
        max_right: int | None = None,
        plate_format: int | None = None,
    ) -> pd.DataFrame:
        """The next plate of up to `n` wells, or the strategy's own batch: trial, [task,] left, [right].

        `without` maps "left", "right" or "task" to ids that this plate leaves out, and `max_left` and
        `max_right` cap its distinct items. The plate is short at the end of a phase or of the budget. It
        is empty once the campaign is done, and while the strategy needs pending results first.
        """
        with self._engine.session(write=True):
            return asking.ask(self._engine, n, without or {}, (max_left, max_right), plate_format)

    def plate(self, number: int | None = None) -> pd.DataFrame:
        """A plate already asked (by default the last) with its well names, and the values told so far."""
        table = self.results()
        count = len(self._engine.log.plates)
        if not count or (number is not None and whole("a plate's number", number) > count):
            raise GoblinError(
                f"there is no plate {number or 1}; {count} {'has' if count == 1 else 'have'} been asked"
            )
        table = table[table["plate"].eq(number or count).fillna(False)].reset_index(drop=True)
        if (failed := table["state"] == "failed").any():
            table["value"] = table["value"].astype(object).mask(failed, "failed")
        return table.drop(columns=["plate", "state", "predicted"]).astype({"trial": int})

    def tell(self, results: pd.DataFrame, *, source: str | None = None, again: bool = False) -> Receipt:
        """Take a plate with a `value` column, whole or in part, or past results with ids and no trial.

        A blank value stays pending and "failed" frees its well. Telling the same table twice does
        nothing, unless `again` says that its past results are new. If any row is wrong, nothing is
        stored. `source` names the table's file, for messages and the log.
        """
        engine = self._engine
        with engine.session(write=True):
            told, receipt, complaints = read_results(results, engine.problem, engine.log, source, again)
            refuse_if_any(
                f"no result was stored, because of these rows{f' of {source}' if source else ''}", complaints
            )
            if told.trials or told.past:
                engine.append(told)
        if receipt.repeated and source is None and "trial" not in results:
            warnings.warn(
                "these past results were told before; pass again=True if they are new", stacklevel=2
            )
        return receipt

    def check(self, results: pd.DataFrame, *, source: str | None = None) -> list[str]:
        """What `tell` would complain of, row by row. Nothing is stored."""
        with self._engine.session():
            return read_results(results, self._engine.problem, self._engine.log, source, again=True)[2]

    def amend(self, trial: int, value: float | Literal["failed"] | None) -> str:
        """Correct one trial; None makes it pending again. The log keeps the old value too."""
        engine = self._engine
        with engine.session(write=True):
            trial, outcome = read_trial(trial, engine.log), read_outcome(value, engine.problem)
            earlier = engine.log.outcomes.get(trial)
            if outcome != earlier:
                engine.append(
                    Amended(
                        trial, outcome, None if earlier in (None, "failed") else engine.log.origins[trial]
                    )
                )
        was, now = ("pending" if known is None else known for known in (earlier, outcome))
        return f"Trial {trial} was {was}, and is now {now}."

    def undo(self) -> str:
        """Withdraw the last import that still stands. Its wells are pending again, and the log keeps it."""
        engine = self._engine
        with engine.session(write=True):
            if not engine.log.imports:
                raise GoblinError("there is no import to undo")
            entry, told = next(reversed(engine.log.imports.items()))
            engine.append(Undone(entry))
        origin = f" from {told.source}" if told.source else ""
        return f"Withdrew {len(told.trials):,} wells and {len(told.past):,} past results{origin}."

    # Changing the search

    def add(
        self,
        *,
        left: ItemsLike | None = None,
        right: ItemsLike | None = None,
        tasks: Iterable[Hashable] | None = None,
    ) -> None:
        """More items or tasks, with the same descriptors as the others."""
        with self._engine.session(write=True):
            given = {
                role: ids
                for role, ids in (("left", left), ("right", right), ("task", tasks))
                if ids is not None
            }
            if lacking := given.keys() - {items.role for items in self._engine.problem.axes}:
                raise GoblinError(
                    f"this campaign has no {lacking.pop()} ids, so its results would belong to none of the "
                    "new ones; start a campaign that has them, and tell it the results as past ones"
                )
            self._engine.append(*(added(role, ids, self._engine.log.records) for role, ids in given.items()))

    def retire(self, *, left: Any = None, right: Any = None) -> None:
        """Never ask for these items again, nor choose them. Their results still inform the others."""
        with self._engine.session(write=True):
            given = {role: ids for role, ids in (("left", left), ("right", right)) if ids is not None}
            self._engine.append(
                *(Retired(role, positions(self._engine.problem, role, ids)) for role, ids in given.items())
            )

    def forbid(self, pairs: pd.DataFrame) -> None:
        """Never ask for these pairs, nor choose them."""
        with self._engine.session(write=True):
            self._engine.append(listed("forbidden", pairs, self._engine.problem))

    def restrict(self, pairs: pd.DataFrame) -> None:
        """From now on only these pairs can be run or chosen. It replaces any earlier list."""
        with self._engine.session(write=True):
            self._engine.append(listed("both", pairs, self._engine.problem))

    def change(self, **settings: Any) -> None:
        """Set `tolerance`, `confidence`, `budget`, `noise` or `strategy`; None lifts a budget or a noise."""
        if other := set(settings) - set(CHANGEABLE):
            raise GoblinError(f"{other.pop()} cannot be changed; only {', '.join(CHANGEABLE)} can")
        engine = self._engine
        with engine.session(write=True):
            wanted, own = (
                changed(settings).settings,
                resolve(settings["strategy"]) if "strategy" in settings else None,
            )
            if differing := {
                name: value for name, value in wanted.items() if value != engine.setup.settings[name]
            }:
                engine.append(Changed(differing), own=own)

    # Looking, which changes nothing

    def status(self) -> Status:
        """Whether to stop, why, who leads, and under which guarantee."""
        return looking.status(self._engine)

    def best(self, top: int = 1) -> pd.DataFrame:
        """Each task's answer, then its next best candidates by estimate, `top` rows a task in all."""
        top, engine = whole("top", top), self._engine
        with engine.still():
            estimates = looking.estimates(engine)
            cells = leaders(engine.problem, estimates, engine.run.verdict().answers, top)
            return estimate_table(engine.problem, estimates, engine.tally, cells)

    def predict(self) -> pd.DataFrame:
        """Every candidate: [task,] left, [right,] estimate, lower, upper, n, probability."""
        engine = self._engine
        with engine.still():
            cells = np.flatnonzero(engine.problem.candidates)
            return estimate_table(engine.problem, looking.estimates(engine), engine.tally, cells)

    @property
    def names(self) -> dict[str, str]:
        return dict(self._engine.current().setup.settings["names"])

    def ids(self) -> dict[str, list[Any]]:
        """The ids of each of "task", "left" and "right" that the campaign has."""
        return {items.role: items.ids.tolist() for items in self._engine.current().problem.axes}

    def settings(self) -> dict[str, Any]:
        engine = self._engine.current()
        strategy = engine.setup.settings["strategy"].get("own") or name_of(engine.strategy)
        return vars(engine.problem.question) | {"strategy": strategy, "seed": engine.setup.settings["seed"]}

    def results(self) -> pd.DataFrame:
        """Every well and past result: trial, plate, well, the ids, value, state, and what was predicted."""
        engine = self._engine.current()
        return views.results(engine.problem, engine.log)

    def history(self) -> pd.DataFrame:
        """Each leader's chance of being right as each plate was planned, and now."""
        now = self.status()
        return views.history(self._engine.problem, self._engine.log, now)

    def log(self) -> pd.DataFrame:
        """What happened and when (in UTC): entry, time, event, detail."""
        engine = self._engine.current()
        return views.events(engine.problem, engine.log)

    def export(self, folder: str | Path, force: bool = False) -> list[Path]:
        """Write the settings, items, results and log as CSV files."""
        return exporting.export(self._engine.current(), Path(folder), force)

    def report(self, path: str | Path, force: bool = False) -> None:
        """Write the verdict and its plots as one self-contained HTML file."""
        from goblin.campaign import reporting  # matplotlib is slow to import

        with self._engine.still():
            exporting.write_page(lambda: reporting.page(self), Path(path), force)

    def figures(self, task: Hashable | None = None) -> dict[str, "Figure"]:
        """The report's plots, for one task if there are several."""
        from goblin.campaign import reporting

        with self._engine.still():
            return reporting.figures(self, task)

    def _repr_html_(self) -> str:
        from goblin.campaign import reporting

        return reporting.notebook(self)
