"""Why an article is on a list: how far its score falls when a signal is made ordinary."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from citydesk.data.arrays import Array
from citydesk.fusion.blend import Blend
from citydesk.fusion.features import Features
from citydesk.fusion.fusion import Fusion

REASONS = 3
SLIGHT = 0.25  # a source with less than this share of the strongest one's effect goes unnamed


def sources(features: Features) -> dict[str, list[int]]:
    """The rows by source: each expert with an opinion, and each family of live signals."""
    groups: dict[str, list[int]] = {}
    for row, signal in enumerate(features.signals):
        source = signal if signal in features.nullable else signal.split(":")[0]
        groups.setdefault(source, []).append(row)
    return groups


def contributions(fusion: Fusion, features: Features, groups: list[list[int]]) -> Array:
    """[group, question, position]: the score, less the score with the group at the list's mean."""
    known = (features.candidates >= 0) & ~np.isnan(features.scores)
    mean = np.where(known, features.scores, 0).sum(2) / known.sum(2).clip(1)
    ordinary, score, drops = (
        np.where(known, mean[..., None], features.scores),
        fusion.score(features),
        [],
    )
    for rows in groups:
        changed = features.select(np.arange(len(features)))
        changed.scores[rows] = ordinary[rows]
        drops.append(np.nan_to_num(score - fusion.score(changed)))
    return np.array(drops)


def explain(fusion: Fusion, features: Features, articles: Array) -> pd.DataFrame:
    """For one question's listed articles: each source's share, the gate, and the chief signals."""
    positions = _positions(features, articles)
    if isinstance(fusion, Blend):
        parts = {name: part[0, positions] for name, part in fusion.parts(features).items()}
        shares = {f"from_{name}": part for name, part in parts.items()}
        return pd.DataFrame({"why": _why([*parts], np.array([*parts.values()]).T), **shares})
    groups = sources(features)
    singles = [[row] for row in range(len(features.signals))]
    drops = contributions(fusion, features, [*groups.values(), *singles])[:, 0, positions]
    by_source, by_signal = drops[: len(groups)], drops[len(groups) :].T
    shares = {f"from_{name}": drop for name, drop in zip(groups, by_source, strict=True)}
    trust = {f"trust_{name}": float(weight[0]) for name, weight in fusion.trust(features).items()}
    return pd.DataFrame({"why": _why(features.signals, by_signal), **shares, **trust})


def chief_sources(fusion: Fusion, features: Features, articles: Array) -> list[list[str]]:
    """For each article, the sources that lift it above the usual candidate, strongest first."""
    if not len(articles):
        return []
    if isinstance(fusion, Blend):
        parts, known = fusion.parts(features), features.candidates[0] >= 0
        names = list(parts)
        lifts = np.array([part[0] - part[0, known].mean() for part in parts.values()])
    else:
        groups = sources(features)
        names, lifts = list(groups), contributions(fusion, features, [*groups.values()])[:, 0]
    return [
        [names[row] for row in np.argsort(-own)[:REASONS] if own[row] > max(own.max(), 0) * SLIGHT]
        for own in lifts[:, _positions(features, articles)].T
    ]


def _positions(features: Features, articles: Array) -> Array:
    return (features.candidates[0] == articles[:, None]).argmax(1)


def _why(names: Sequence[str], by_article: Array) -> list[str]:
    return [
        ", ".join(f"{names[row]} {own[row]:+.2f}" for row in np.argsort(-own)[:REASONS])
        for own in by_article
    ]
