"""Strategies by name."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from goblin.problem.errors import GoblinError
from goblin.strategies.baselines.alba import Alba
from goblin.strategies.baselines.explore_verify import ExploreVerify
from goblin.strategies.baselines.lingame import LinGame
from goblin.strategies.baselines.lingape import LinGapE
from goblin.strategies.baselines.oracle import XyOracle
from goblin.strategies.baselines.peace import Peace
from goblin.strategies.baselines.static import Static
from goblin.strategies.baselines.track_and_stop import TrackAndStop
from goblin.strategies.baselines.xy_adaptive import XyAdaptive
from goblin.strategies.certified import Certified
from goblin.strategies.douexpdes import DouExpDes
from goblin.strategies.goblin import Goblin
from goblin.strategies.posterior import Posterior
from goblin.strategies.protocol import Strategy
from goblin.strategies.rage import Rage
from goblin.strategies.uniform import Uniform
from goblin.strategies.verified import Verified

DEFAULT = "posterior"

_NAMED: dict[str, Strategy] = {
    "posterior": Posterior(),
    "certified": Certified(),
    "verified": Verified(),
    "goblin": Goblin(),
    "goblin-paper": Goblin(constants="paper"),
    "rage": Rage(),
    "douexpdes": DouExpDes(),
    "uniform": Uniform(),
    "g-static": Static("g"),
    "xy-static": Static("xy"),
    "xy-oracle": XyOracle(),
    "xy-adaptive": XyAdaptive(),
    "alba": Alba(),
    "peace": Peace(),
    "lingape": LinGapE(),
    "explore-verify": ExploreVerify(),
    "track-and-stop": TrackAndStop(),
    "track-and-stop-heuristic": TrackAndStop("heuristic"),
    "lingame": LinGame(),
    "lingame-heuristic": LinGame("heuristic"),
}
NAMES = tuple(_NAMED)
_CLASSES = {type(strategy).__name__: type(strategy) for strategy in _NAMED.values()}


def resolve(strategy: str | Strategy) -> Strategy:
    if isinstance(strategy, str):
        if (found := _NAMED.get(strategy.strip().lower())) is None:
            raise GoblinError(f"there is no strategy {strategy!r}; choose from {', '.join(NAMES)}")
        return found
    if isinstance(strategy, type) or not isinstance(strategy, Strategy):
        raise GoblinError(f"a strategy is a name or an object with a start method, not {strategy!r}")
    return strategy


def name_of(strategy: str | Strategy) -> str:
    """The name of a default strategy; for a configured one, its class and the settings that it changes."""
    strategy = resolve(strategy)
    for name, known in _NAMED.items():
        if known == strategy:
            return name
    kind = type(strategy)
    if not is_dataclass(strategy):
        return kind.__name__
    settings = [(f.name, getattr(strategy, f.name), f.default) for f in fields(strategy)]
    changed = [f"{name}={value!r}" for name, value, default in settings if np.any(value != default)]
    return f"{kind.__name__}({', '.join(changed)})" if changed else kind.__name__


def describe(strategy: str | Strategy) -> dict[str, Any]:
    """A strategy as plain data: its class and settings if it is one of ours, and otherwise only a name."""
    strategy = resolve(strategy)
    if type(strategy) in _CLASSES.values():
        return {"class": type(strategy).__name__, "settings": dict(vars(strategy))}
    return {"own": name_of(strategy)}


def restore(described: dict[str, Any], own: Strategy | None) -> Strategy:
    """The strategy that `describe` described. A user's `own` object has to be handed over again."""
    if "own" not in described:
        settings = {k: tuple(v) if isinstance(v, list) else v for k, v in described["settings"].items()}
        return _CLASSES[described["class"]](**settings)
    if own is None:
        raise GoblinError(
            f"this campaign uses your own strategy {described['own']}; pass it to Campaign.open"
        )
    return own
