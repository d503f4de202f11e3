"""The four linear instances of RAGE's experiments (Fiez, Jain, Jamieson and Ratliff, 2019)."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from goblin.campaign.checks import whole
from goblin.problem.arrays import Floats
from goblin.problem.errors import GoblinError
from goblin.problem.problem import Problem
from goblin.problem.question import Question
from goblin.simulation.instance import Scenario, unit_vectors
from goblin.simulation.laboratory import Gaussian


@dataclass(frozen=True)
class _Linear:
    _: KW_ONLY
    noise: float = 1.0
    tolerance: float = 0.0

    def _scenario(
        self,
        arms: Floats,
        theta: Floats,
        measurable: pd.DataFrame | None = None,
        candidates: pd.DataFrame | None = None,
    ) -> Scenario:
        question = Question(self.tolerance, noise=self.noise, model="exact")
        problem = Problem.build(arms, None, question, None, measurable, candidates)
        return Scenario(problem, (arms @ theta)[None, :], Gaussian(self.noise))


@dataclass(frozen=True)
class RageBenchmark(_Linear):
    """The standard basis and one arm at `angle` from e1, with θ = 2·e1: it is e2 that tells them apart."""

    dimension: int
    angle: float = 0.01

    def draw(self, rng: np.random.Generator) -> Scenario:
        basis = np.eye(whole("dimension", self.dimension, least=2))
        rival = np.cos(self.angle) * basis[0] + np.sin(self.angle) * basis[1]
        return self._scenario(np.vstack([basis, rival]), 2 * basis[0])


@dataclass(frozen=True)
class RageSphere(_Linear):
    """Arms uniform on the unit sphere, with θ one of the two that are closest together."""

    arms: int
    dimension: int = 9

    def draw(self, rng: np.random.Generator) -> Scenario:
        arms = unit_vectors(rng, whole("arms", self.arms, least=2), whole("dimension", self.dimension, 2))
        distances = np.asarray(KDTree(arms).query(arms, k=2)[0])[:, 1]
        return self._scenario(arms, arms[distances.argmin()])


@dataclass(frozen=True)
class RageManyArms(_Linear):
    """In the plane: the best arm θ = (1, 0), one at 135°, and all the others in a cluster near 45°."""

    arms: int

    def draw(self, rng: np.random.Generator) -> Scenario:
        angles = 0.78 + 0.1 * rng.random(whole("arms", self.arms, least=3) - 2)
        cluster = np.column_stack([np.cos(angles), np.sin(angles)])
        arms = np.vstack([np.array([[1.0, 0.0], [-0.707, 0.707]]), cluster])
        return self._scenario(arms, arms[0])


@dataclass(frozen=True)
class RageTransductive(_Linear):
    """Only the basis can be measured. Candidates: its first half, and each turned `angle` into the second."""

    dimension: int
    angle: float = 0.1

    def draw(self, rng: np.random.Generator) -> Scenario:
        half, odd = divmod(whole("dimension", self.dimension, least=2), 2)
        if odd:
            raise GoblinError(f"dimension must be even, not {self.dimension}")
        basis = np.eye(2 * half)
        turned = np.cos(self.angle) * basis[:half] + np.sin(self.angle) * basis[half:]
        measurable = pd.DataFrame({"left": range(2 * half)})
        candidates = pd.DataFrame({"left": [*range(half), *range(2 * half, 3 * half)]})
        return self._scenario(np.vstack([basis, turned]), basis[0], measurable, candidates)
