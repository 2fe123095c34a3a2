"""Components on disk: a JSON manifest with checksums, and safetensors. No pickle."""

import json
import shutil
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from citydesk.data.compression import compressed, decompressed
from citydesk.errors import CitydeskError
from citydesk.recommender import kinds  # noqa: F401  (registers every kind of component)
from citydesk.recommender.migrations import from_format_1
from citydesk.stream.component import Arrays, Component

FORMAT = 2
MANIFEST, ARRAYS = "manifest.json", "arrays.safetensors"


def save_components(components: Sequence[Component], folder: Path, **details: Any) -> None:
    """Files that are in the folder already become part of what is checked on loading."""
    folder.mkdir(parents=True, exist_ok=True)
    arrays = {
        f"{position}/{group}/{name}": np.ascontiguousarray(array)
        for position, component in enumerate(components)
        for group, named in (("weights", component.weights), ("state", component.state()))
        for name, array in named.items()
    }
    save_file(compressed(arrays), folder / ARRAYS)
    files = {
        file.name: _checksum(file) for file in sorted(folder.iterdir()) if file.name != MANIFEST
    }
    described = [component.describe() for component in components]
    manifest = {"format": FORMAT, **details, "files": files, "components": described}
    manifest["checksum"] = zlib.crc32(json.dumps(manifest).encode())
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    shutil.copymode(folder / MANIFEST, folder / ARRAYS)  # safetensors writes for its owner alone


def load_components(folder: Path, *, state: bool = True) -> tuple[list[Any], dict[str, Any]]:
    """The components, and the manifest."""
    manifest = _checked_manifest(folder)
    arrays, components = decompressed(load_file(folder / ARRAYS)), []
    if manifest["format"] == 1:
        manifest, arrays = from_format_1(manifest, arrays)

    def under(prefix: str) -> Arrays:
        return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

    for position, description in enumerate(manifest["components"]):
        components.append(Component.build(description, under(f"{position}/weights/")))
        if state:
            components[-1].restore(under(f"{position}/state/"))
    return components, manifest


def _checked_manifest(folder: Path) -> dict[str, Any]:
    def damaged(name: str) -> CitydeskError:
        return CitydeskError(
            f"The bundle in {folder} is damaged: {name} is missing or has changed. "
            "Copy it again, roll back with `citydesk models`, or retrain with `citydesk run`."
        )

    if not folder.is_dir():
        raise CitydeskError(
            f"There is no bundle at {folder}. Give a bundle's folder or a model URI."
        )
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        is_newer = manifest["format"] > FORMAT
    except OSError, ValueError, LookupError, TypeError:
        raise damaged(MANIFEST) from None
    if is_newer:
        raise CitydeskError(
            f"The bundle in {folder} has format {manifest['format']}, from a newer citydesk; "
            f"this one reads up to {FORMAT}. Upgrade citydesk."
        )
    if manifest.pop("checksum", None) != zlib.crc32(json.dumps(manifest).encode()):
        raise damaged(MANIFEST)
    for name, checksum in manifest["files"].items():
        if not (folder / name).is_file() or _checksum(folder / name) != checksum:
            raise damaged(name)
    return manifest


def _checksum(file: Path) -> int:
    return zlib.crc32(file.read_bytes())
