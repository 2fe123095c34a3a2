"""A search space: the ranges and choices in params.yaml, laid over some default settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic import TypeAdapter, ValidationError

from citydesk.errors import CitydeskError
from citydesk.project.settings import Choices, Range
from citydesk.settings import Settings

Point = dict[str, Any]


@dataclass(frozen=True)
class Space:
    default: Settings
    distributions: dict[str, BaseDistribution]

    @classmethod
    def of(cls, space: Mapping[str, Range | Choices], default: Settings) -> Self:
        return cls(default, {name: _distribution(name, space[name], default) for name in space})

    def point(self, changes: Mapping[str, Any]) -> Point:
        """The default's place in the space, moved by those changes that the space covers."""
        return {name: changes.get(name, getattr(self.default, name)) for name in self.distributions}

    def settings(self, point: Point) -> Any:
        return type(self.default).model_validate(self.default.model_dump() | point)

    def allows(self, point: Point) -> bool:
        """Values that are each in range may still not go together."""
        try:
            self.settings(point)
        except ValidationError:
            return False
        return True

    def distributions_for(self, point: Point) -> dict[str, BaseDistribution]:
        """Distributions that hold a point, for the default may lie outside the space."""
        return {
            name: each if _holds(each, point[name]) else CategoricalDistribution([point[name]])
            for name, each in self.distributions.items()
        }


def _distribution(name: str, values: Range | Choices, default: Settings) -> BaseDistribution:
    fields = type(default).model_fields
    if name not in fields:
        raise CitydeskError(
            f"tuning.space names '{name}', which is no setting. Use {', '.join(fields)}."
        )
    setting: TypeAdapter[Any] = TypeAdapter(fields[name].rebuild_annotation())
    try:
        if isinstance(values, list):
            return CategoricalDistribution([setting.validate_python(each) for each in values])
        low, high = setting.validate_python(values.low), setting.validate_python(values.high)
    except ValidationError as error:
        first = error.errors()[0]
        raise CitydeskError(
            f"tuning.space.{name} allows {first['input']!r}. {first['msg']}, so narrow it."
        ) from None
    kind = IntDistribution if isinstance(low, int) else FloatDistribution
    return kind(low, high, log=values.log)


def _holds(distribution: Any, value: Any) -> bool:
    if isinstance(distribution, CategoricalDistribution):
        return value in distribution.choices
    return value is not None and distribution.low <= value <= distribution.high
