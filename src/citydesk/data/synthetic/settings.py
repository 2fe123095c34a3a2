"""The `synthetic` section of params.yaml."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from citydesk.settings import Settings

Category = Literal["News", "Sports", "Life & Culture"]
Share = Annotated[float, Field(ge=0, le=1)]

# The Syracuse log, as the 2022 paper describes it.
ARTICLES, SESSIONS, DAYS = 10_971, 60_934, 120
MIN_ARTICLES, MAX_SESSIONS = 20, 100 * SESSIONS


class SyntheticSettings(Settings):
    scale: float = Field(
        1.0,
        gt=0,
        le=100,
        description="Multiplies articles and readers. 1 is the Syracuse log, 10 the 2025 one.",
    )
    days: int = Field(
        DAYS, ge=1, le=2500, description="The length of the log. A day's volume stays."
    )
    audience: float = Field(
        1.0,
        gt=0,
        le=1000,
        description="Multiplies readers alone, so that each article gets more clicks.",
    )
    local_taste: Share = Field(
        0.5, description="How far local taste departs from general taste: 0 not at all, 1 entirely."
    )
    local_taste_by_category: dict[Category, Share] = Field(
        {}, description="Replaces local_taste in the categories named."
    )
    hide_labels: bool = Field(
        False, description="Leave every locality empty, for the label stage to find."
    )

    @property
    def articles(self) -> int:
        return round(ARTICLES * self.scale * self.days / DAYS)

    @property
    def sessions(self) -> int:
        return max(self.days, round(SESSIONS * self.scale * self.audience * self.days / DAYS))

    @model_validator(mode="after")
    def _has_a_workable_size(self) -> Self:
        if self.articles < MIN_ARTICLES:
            raise ValueError(
                f"That gives {self.articles} articles, and a newspaper needs {MIN_ARTICLES}. "
                "Raise scale or days."
            )
        if max(self.sessions, self.sessions / self.audience) > MAX_SESSIONS:
            raise ValueError(
                "That is over 100 times the Syracuse log. Lower scale, audience or days."
            )
        return self
