"""A digest of all that decides a run: settings, data and code. It is the same in every process.

joblib's hash will not do, since it knows a class by its name: a strategy edited in a notebook would be
given the runs of its former self.
"""

import copyreg
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from goblin.problem.errors import GoblinError

_PACKAGE = Path(__file__).parents[2]
_IDLE = {"cli", "report", "reproduction"}  # folders whose code cannot change a run
_LIBRARIES = [_PACKAGE, *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib"))]


@cache
def own_code() -> str:
    """A digest of goblin's source, which changes more often than its version does."""
    names = sorted(path.relative_to(_PACKAGE).as_posix() for path in _PACKAGE.rglob("*.py"))
    texts = [(_PACKAGE / name).read_text("utf-8") for name in names if _IDLE.isdisjoint(name.split("/"))]
    return hashlib.sha256(repr(texts).encode()).hexdigest()


def fingerprint(value: object) -> str:
    try:
        return _digest((own_code(), value), {})
    except (TypeError, ValueError, RecursionError) as error:
        raise GoblinError(
            f"runs cannot be kept, since a strategy or an instance holds more than data and code ({error})"
        ) from error


def _digest(value: Any, met: dict[int, object]) -> str:
    """`met` has the objects that hold this one, and all code so far; those are spelled by their place."""
    if value is None or type(value) in (bool, int, float, complex, str):
        return repr(value)
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if id(value) in met:
        return f"^{list(met).index(id(value))}"
    met[id(value)] = value
    parts = [_digest(part, met) for part in _parts(value)]
    if not isinstance(value, ModuleType | type | FunctionType):
        del met[id(value)]  # data counts by its value, whether or not it is shared
    if isinstance(value, set | frozenset):
        parts.sort()
    return hashlib.sha256(repr((type(value).__name__, parts)).encode()).hexdigest()


def _parts(value: Any) -> Any:
    if type(value) in (list, tuple, set, frozenset):
        return value
    if type(value) is dict:
        return value.items()
    if isinstance(value, np.ndarray) and not isinstance(value, np.ma.MaskedArray):
        return str(value.dtype), value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()
    if isinstance(value, pd.Index):
        return value.tolist()
    if isinstance(value, pd.DataFrame | pd.Series):
        return *value.axes, value.to_numpy()
    if isinstance(value, ModuleType | type | FunctionType | CodeType):
        return _code(value)
    if isinstance(value, property | cached_property | staticmethod | classmethod):
        return [getattr(value, name, None) for name in ("fget", "func", "__func__")]
    if is_dataclass(value) and hasattr(value, "__dict__"):
        cached = {name for name in vars(value) if isinstance(getattr(type(value), name, 0), cached_property)}
        return type(value), {name: part for name, part in vars(value).items() if name not in cached}
    if hasattr(value, "__wrapped__"):  # a function behind a cache or a compiler
        return [value.__wrapped__]
    reducer = copyreg.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    return (
        [reduced]
        if isinstance(reduced, str)
        else [list(p) if isinstance(p, Iterator) else p for p in reduced]
    )


def _code(value: ModuleType | type | FunctionType | CodeType) -> list[Any]:
    """A library's code by its name and version; the user's by what it does and the globals that it reads."""
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable]
    home = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
    name = getattr(value, "__qualname__", "")
    closure = value.__closure__ if isinstance(value, FunctionType) else None
    cells = [cell.cell_contents for cell in closure or ()]
    if _is_library(home):
        return [home, name, str(getattr(sys.modules.get(home.partition(".")[0]), "__version__", "")), cells]
    if isinstance(value, ModuleType):
        return [home, _members(value)]
    if isinstance(value, type):
        return [name, value.__bases__, _members(value)]
    read = {key: value.__globals__[key] for key in _names(value.__code__) if key in value.__globals__}
    return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, read]


def _members(owner: ModuleType | type) -> dict[str, Any]:
    """Without Python's own bookkeeping."""
    return {
        name: member
        for name, member in sorted(vars(owner).items())
        if isinstance(member, FunctionType)
        or not (name.startswith(("__", "_abc_")) or isinstance(member, MemberDescriptorType))
    }


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_library(module: str) -> bool:
    if module.partition(".")[0] in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(module), "__file__", None)
    return module != "__main__" and file is not None and any(map(Path(file).is_relative_to, _LIBRARIES))
