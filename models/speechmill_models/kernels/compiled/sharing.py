"""Threads take tasks as they come free.

Equal shares would leave all waiting for the one that a job's decoding has pushed off its core.
"""

from typing import Any

import numba
import numpy as np
from numba import types

from speechmill_models.kernels.compiled.common import Integers
from speechmill_models.kernels.compiled.vectors import intrinsic


def team() -> Integers:
    """The number of tasks taken so far, and of threads."""
    return np.array([0, numba.get_num_threads()])


@intrinsic
def take(_: Any, team: Any, thread: Any) -> Any:
    """The next task's number. With the thread in it, the call is not lifted out of a loop."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        counter = context.make_array(team)(context, builder, values[0]).data
        return builder.atomic_rmw("add", counter, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(team, thread), emit
