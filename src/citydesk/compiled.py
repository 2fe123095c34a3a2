"""Compile the hot loops with numba, once per version of the source."""

from collections.abc import Callable
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any

import numba
from platformdirs import user_cache_path

from citydesk.hashing import digest
from citydesk.imports import code_files

_CONFIG: Any = numba.config


class Columns(IntEnum):
    """Names for an array's columns, numbered from 0, which compiled code can index with."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count

    @classmethod
    def signals(cls, family: str) -> tuple[str, ...]:
        return tuple(f"{family}:{column.name.lower()}" for column in cls)


@cache
def _cache_folder(module: str) -> str:
    # numba notices a change in a function's own file, but not in what that file imports.
    root = _CONFIG.CACHE_DIR or user_cache_path("citydesk")
    return str(Path(root, digest(*code_files(module))))


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    usual, _CONFIG.CACHE_DIR = _CONFIG.CACHE_DIR, _cache_folder(function.__module__)
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    finally:
        _CONFIG.CACHE_DIR = usual


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """For small helpers of compiled loops. They may not allocate, so they count no references."""
    options: Any = {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(error_model="numpy", fastmath={"reassoc", "contract"}, **options)(function)
