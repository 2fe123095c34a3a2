"""Compile the hot loops with numba, once per version of the source."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from platformdirs import user_cache_path

_CONFIG: Any = numba.config


def _cache_folder() -> str:
    # numba notices a change in a function's own file, but not in the functions that it calls.
    digest = hashlib.sha256()
    for file in sorted(Path(__file__).parent.rglob("*.py")):
        source = file.read_bytes()
        if b"@compiled" in source or b"@inlined" in source:
            digest.update(source)
    root = _CONFIG.CACHE_DIR or user_cache_path("citydesk")
    return str(Path(root, digest.hexdigest()[:16]))


_FOLDER = _cache_folder()


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    usual, _CONFIG.CACHE_DIR = _CONFIG.CACHE_DIR, _FOLDER
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    finally:
        _CONFIG.CACHE_DIR = usual


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """For small helpers of compiled loops. They may not allocate, so they count no references."""
    options: Any = {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(error_model="numpy", fastmath={"reassoc", "contract"}, **options)(function)
