"""Fixed blends of trending, newest and related, for rankers that need no training."""

from dataclasses import dataclass

import numpy as np

from citydesk.data.arrays import Array, Arrays
from citydesk.fusion.features import Features
from citydesk.fusion.fusion import Fusion


@dataclass(eq=False)
class Blend(Fusion):
    """Its signals: log2 of the trending and of the day's clicks, the age, and the similarity."""

    prior_clicks: float = 0.25  # that every article is taken to have
    day_weight: float = 0.003  # of the day's clicks, which decide in a quiet hour
    # A weight of 1 is worth as much as doubled clicks.
    newest_weight: float = 0.5
    newest_hours: float = 6.0  # the age at which half of it is left
    related_weight: float = 5.0
    ignores_further_candidates = True

    def parts(self, features: Features) -> Arrays:
        """They add up to the score."""
        trending, day, hours, related = features.columns(self.signals)
        clicks = np.fmax(np.exp2(trending), 0) + self.day_weight * np.fmax(np.exp2(day), 0)
        return {
            "trending": np.log2(1 + clicks / self.prior_clicks),
            "newest": self.newest_weight / (1 + hours / self.newest_hours),
            "related": self.related_weight * related,
        }

    def score(self, features: Features) -> Array:
        return np.add.reduce([*self.parts(features).values()])


@dataclass(eq=False)
class RelatedFirst(Blend):
    """The similarity. Articles with none follow below zero, in the blend's order."""

    def parts(self, features: Features) -> Arrays:
        parts = super().parts(features)
        similarity = parts["related"] / self.related_weight
        fallback = -1 / (1 + parts["trending"] + parts["newest"])
        return {"related": similarity, "fallback": np.where(similarity > 0, 0, fallback)}
