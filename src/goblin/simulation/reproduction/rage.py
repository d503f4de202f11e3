"""The four experiments of Fiez, Jain, Jamieson and Ratliff (2019), on the instances of their code."""

from goblin.simulation.linear import RageBenchmark, RageManyArms, RageSphere, RageTransductive
from goblin.simulation.reproduction.panel import Panel, Point

_TRANSDUCTIVE = {name: name for name in ("rage", "xy-static", "xy-oracle", "peace", "certified")}
_PHASED = _TRANSDUCTIVE | {"alba": "alba"}
_THEIRS = _PHASED | {name: name for name in ("xy-adaptive", "lingape")}
_ALL = _THEIRS | {name: name for name in ("g-static", "explore-verify", "track-and-stop", "lingame")}


def benchmark(full: bool) -> list[Panel]:
    narrow = [Point(d, RageBenchmark(d), _PHASED, long=True) for d in (range(5, 36, 5) if full else (5, 10))]
    wide = [
        Point(d, RageBenchmark(d, 0.1), _ALL if full else _PHASED) for d in (5, 10, 20)[: 3 if full else 2]
    ]
    return [
        Panel("ω = 0.01", "dimension", 20 if full else 3, narrow),
        Panel("ω = 0.1", "dimension", 10 if full else 3, wide),
    ]


def sphere(full: bool) -> list[Panel]:
    points = [
        Point(n, RageSphere(n), _THEIRS if full and n <= 250 else _PHASED, long=n > 250)
        for n in ((250, 500, 1000, 2000) if full else (50, 100))
    ]
    return [Panel("random arms in 9 dimensions", "arms", 10 if full else 3, points)]


def transductive(full: bool) -> list[Panel]:
    points = [
        Point(d, RageTransductive(d), _TRANSDUCTIVE, long=d > 20)
        for d in ((40, 80, 120, 160) if full else (10, 20))
    ]
    return [Panel("half of the candidates cannot be measured", "dimension", 10 if full else 3, points)]


def many_arms(full: bool) -> list[Panel]:
    points = [
        Point(n, RageManyArms(n), _THEIRS if full and n <= 1000 else _PHASED, long=n > 1000)
        for n in ((1000, 10_000, 20_000, 30_000) if full else (100, 1000))
    ]
    return [Panel("a cluster of poor arms in the plane", "arms", 10 if full else 3, points)]
