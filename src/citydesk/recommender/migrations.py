"""Bundles of an earlier format, as the present one would hold them. Their files never change."""

from typing import Any

import numpy as np

from citydesk.data.arrays import Array, Arrays
from citydesk.data.tables import MINUTE
from citydesk.stream.decay import NO_CLICKS

Manifest = dict[str, Any]

KINDS = {"Alone": "SingleSignal", "Rules": "SessionRules"} | {
    kind: kind
    for kind in (
        "Audiences", "Exposure", "Gated", "LiveVectors", "MLP", "MeanRank", "Popularity",
        "Retriever", "SASRec", "SKNN", "Taste", "Timing", "Transitions", "Trending",
    )
}  # fmt: skip
# By kind: what became of these words in the names of its fields and arrays, in this order.
RENAMED = {
    "Gated": {"places": "size", "moment": "question"},
    "LiveVectors": {"strain": "squared_gradients"},
    "Retriever": {"places": "size", "niche": "group", "_heat": "_counts", "heat": "log_counts"},
    "Trending": {"heat": "log_counts"},
    "SASRec": {"heat": "log_counts"},
}
POPULARITY_HALF_LIVES, LAST_CLICK = (0.5, 2.0, 6.0, 20.0, 60.0, 240.0, 1440.0), 8


def from_format_1(manifest: Manifest, arrays: Arrays) -> tuple[Manifest, Arrays]:
    kinds = [part["kind"] for part in manifest["parts"]]

    def renamed(name: str, position: int) -> str:
        for old, new in RENAMED.get(kinds[position], {}).items():
            name = name.replace(old, new)
        return name

    components = [
        {renamed(field, position): value for field, value in part.items()}
        | {"kind": KINDS.get(part["kind"], f"own:{part['kind']}")}
        for position, part in enumerate(manifest["parts"])
    ]
    arrays = {renamed(name, int(name.split("/")[0])): array for name, array in arrays.items()}
    manifest = {"subcategories": (), **manifest, "components": components}
    if "about" in manifest:  # a bundle: a fusion, a retriever, then the experts
        own = {"components": range(len(components)), "context": manifest["context"]}
        manifest["rankers"] = {"": own | {"about": manifest["about"]}}
        is_trending = manifest["about"]["fusion"] == "trending"
        tuned = manifest["parts"][2]["half_life"] if is_trending else 60.0
        for name, half_life in (("trending", tuned), ("most_read", 1440.0)):
            _add_baseline(manifest, arrays, name, half_life)
    return manifest, arrays


def _add_baseline(manifest: Manifest, arrays: Arrays, name: str, half_life: float) -> None:
    components, counts = manifest["components"], _log_counts(manifest, arrays, half_life)
    padded, first = np.append(counts, np.full(512, NO_CLICKS)), len(components)
    best = np.argsort(-padded, kind="stable")[None, :512]
    components += [
        {"kind": "SingleSignal", "signals": [f"trending:{half_life:g}min"]},
        {"kind": "Retriever", "size": 50, "half_lives": [half_life], "personal": False},
        {"kind": "Trending", "half_life": half_life},
    ]
    lists = {
        "log_counts": counts[:, None].copy(),
        "site_articles": np.where(padded[best] > NO_CLICKS, best, -1).astype(np.int32),
        "site_counts": padded[best],
        "group_articles": np.empty((0, 24), np.int32),
        "group_counts": np.empty((0, 24)),
    }
    arrays |= {f"{first + 1}/state/{key}": array for key, array in lists.items()}
    arrays[f"{first + 2}/state/log_counts"] = counts
    stored = {"components": range(first, first + 3), "context": None, "about": {"fusion": name}}
    manifest["rankers"][name] = stored


def _log_counts(manifest: Manifest, arrays: Arrays, half_life: float) -> Array:
    """Format 1 kept no baseline. The gated ranker has the very counts, and others near ones."""
    kinds, life = [part["kind"] for part in manifest["parts"]], half_life * MINUTE
    if "Popularity" in kinds:
        counts = arrays[f"{kinds.index('Popularity')}/state/counts"][1:]
        clicks = counts[:, POPULARITY_HALF_LIVES.index(half_life)]
        shifted = np.log2(clicks.clip(1e-300)) + counts[:, LAST_CLICK] / life
        return np.where(clicks > 0, shifted, NO_CLICKS)
    kept = np.array(manifest["components"][1]["half_lives"]) * MINUTE
    nearest = np.abs(np.log(kept / life)).argmin()
    counts = arrays["1/state/log_counts"][:, nearest]
    shifted = counts + manifest["as_of"] * (1 / life - 1 / kept[nearest])
    return np.where(counts > NO_CLICKS, shifted, NO_CLICKS)
