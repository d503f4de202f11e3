"""How the hot loops are compiled.

Numba caches machine code beside the source and notices only changes to a function's own file. After
editing a compiled function that another file calls, delete this folder's __pycache__.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Sums may be reordered, but infinities keep their meaning."""
    fast = {"reassoc", "contract", "arcp", "nsz"}
    return cast(F, numba.njit(cache=True, fastmath=fast, error_model="numpy")(function))
