"""The model's vocabulary: its columns, the terms that multiply them, and their priors.

A *column* has one number for each item of an axis. It is scale·(free mean + features·β + own part),
where the logit *share* divides its variance between the last two. Log scales and logit shares are
normal about the mean of their *group*, which is itself learned. All of it is in standardised units.
"""

from typing import NamedTuple

import numpy as np

from goblin.problem.arrays import Floats, Ints

TASK, LEFT, RIGHT, PAIR = range(4)  # axes
SHARED = -1  # in place of a task

# The residual is a mixture, in units of its scale: a core, a wide core, hits, misses and large hits. The
# last kind is a pair that simply fails, by an amount that owes nothing to that scale.
CENTRES = np.array([0.0, 0.0, 2.5, -2.5, 5.0, 0.0])
SPREADS = np.array([1.0, 2.0, 2.0, 2.0, 4.0, 1.0])
FAILURE, FALL, FALL_SPREAD = 5, -2.2, 0.9
CONCENTRATIONS = np.array([12.0, 2.0, 0.3, 0.4, 0.06, 0.15])

# The single parameters, with the mean and SD of each one's normal prior.
RESIDUAL, LEFT_SPREAD, RIGHT_SPREAD, NOISE, NOISE_SLOPE, OFFSETS = range(6)
LOW_KNEE, HIGH_KNEE, LOW_BEND, HIGH_BEND = range(6, 10)
SINGLES = np.array(
    [
        (-0.6, 1.0),  # the log residual scale that tasks have in common
        (-1.3, 0.6),  # the log SD of the left items' log residual scales
        (-1.3, 0.6),  # and of the right items'
        (-1.0, 0.7),  # where positive, the log of how far a stated noise is too low
        (0.0, 1.0),  # how the noise changes with the level
        (-1.5, 1.5),  # where positive, half the SD of the plates' offsets, in noise SDs
        (-0.8, 0.7),  # the link's knees
        (0.6, 0.7),
        (0.0, 1.0),  # and its bends
        (0.0, 1.0),
    ]
)
LEARNED_NOISE = (-1.3, 1.2)  # of the log SD, when none is stated
TASK_SPREAD = 0.5  # of a task's log residual scale about the common one


class Model(NamedTuple):
    """Arrays with a row for each column, unless noted. A chain's state is one vector; see `places`."""

    axis: Ints
    task: Ints
    slot: Ints  # columns of different tasks with the same role share a slot; slot 0 is all ones
    start: Ints  # of its values in the state
    free_mean: Floats  # the prior variance of its free mean
    scale_group: Ints
    share_group: Ints  # -1 if the share is fixed
    share: Floats  # when fixed
    terms: Ints  # a row of three slots for each term
    groups: Floats  # a row for each: the mean and SD of its mean, and its members' SD
    side_shares: Ints  # the groups of the left and right shares, or -1
    sizes: Ints  # of each axis
    widths: Ints  # the number of features of each axis
    features: Floats  # axis × (1 + feature) × item, the first feature being constant
    singles: Floats
    places: Ints  # where the state keeps each part: see the names below
    has_residual: bool
    bends: bool  # whether a link is learned


SCALES, SHARES, GROUPS, SINGLE, TASK_RESIDUALS, ITEM_SPREADS, WEIGHTS, END = range(8)
