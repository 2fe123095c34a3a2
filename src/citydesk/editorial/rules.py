"""What editorial.yaml may say, and how it is read."""

from collections import Counter
from typing import Annotated, Any, Literal

import yaml
from pydantic import AwareDatetime, Field, StringConstraints, ValidationError, field_validator

from citydesk.bounded_yaml import BoundedComposer
from citydesk.data.tables import locality_of
from citydesk.errors import CitydeskError
from citydesk.settings import Settings

ANY_CATEGORY = DEFAULT_BOX = "default"
LONGEST_BOX = 20

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
BoxName = Annotated[str, StringConstraints(pattern=r"^[\w-]{1,60}$")]
Hours = Annotated[float, Field(gt=0, le=1e6)]


class Pin(Settings):
    article: Name
    place: int = Field(1, ge=1)
    until: AwareDatetime

    @field_validator("until", mode="before")
    @classmethod
    def _is_a_date(cls, until: object) -> object:
        if isinstance(until, str) and "-" not in until:  # 1800 would pass as seconds since 1970
            raise ValueError("write a date, time and offset, like 2030-03-04T18:00+01:00")
        return until


class Block(Settings):
    articles: tuple[Name, ...] = ()
    categories: tuple[Name, ...] = ()
    urls: tuple[Name, ...] = ()


class Box(Settings):
    heading: str = Field("Read next", max_length=200)
    length: int = Field(4, ge=1, le=LONGEST_BOX)
    layout: Literal["list", "grid"] = "list"
    ranker: str = ""
    category: Name | None = None
    locality: str | None = None
    max_age_hours: Hours | None = None
    paywalled: bool = True
    own: str = Field("", max_length=500)  # a CSS selector for the box that the site had before

    @field_validator("locality")
    @classmethod
    def _is_a_locality(cls, locality: str) -> str | None:
        try:
            return locality_of(locality) or None
        except CitydeskError:
            raise ValueError("write local or nonlocal") from None


class EditorialRules(Settings):
    pins: tuple[Pin, ...] = ()
    block: Block = Block()
    max_age_hours: dict[Name, Hours] = Field(default_factory=dict)
    min_local_share: float = Field(0, ge=0, le=1)
    max_per_category: dict[Name, Annotated[int, Field(ge=1)]] = Field(default_factory=dict)
    boxes: dict[BoxName, Box] = Field(default_factory=dict)

    @field_validator("boxes", mode="before")
    @classmethod
    def _is_by_name(cls, boxes: object) -> object:
        if not isinstance(boxes, dict):
            raise ValueError("give each box a name, like {more-local: {locality: local}}")
        return boxes

    @property
    def all_boxes(self) -> dict[str, Box]:
        return _DEFAULT_BOXES | self.boxes


_DEFAULT_BOXES = {DEFAULT_BOX: Box()}


class _TextLoader(BoundedComposer, yaml.BaseLoader):
    """Keeps every value as text, so that the id 007 and the category `no` stay what they are."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        # YAML would let a second `block:` silently lift the first.
        for key, count in Counter(key.value for key, _ in node.value).items():
            if count > 1:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key}' is given {count} times", problem_mark=node.start_mark
                )
        return {key: value for key, value in mapping.items() if value != ""}


def parse_rules(content: bytes, name: str) -> EditorialRules:
    try:
        return EditorialRules.model_validate(yaml.load(content, _TextLoader) or {})
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise CitydeskError(f"{name}, line {line}: {error.problem}. Correct the file.") from None
    except yaml.YAMLError:
        raise CitydeskError(f"{name} is not plain text. Save it as UTF-8.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(str(p + 1 if isinstance(p, int) else p) for p in fault["loc"]) or "the top"
        problem = _PLAIN_WORDS.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        raise CitydeskError(
            f"{name}, at {place}: {problem} (found {fault['input']!r:.60}). Correct the file."
        ) from None


_PLAIN_WORDS = {
    "extra_forbidden": "there is no such rule",
    "tuple_type": "write a list, like [one, two]",
    "dict_type": f"write a value for each category, like {{sports: 2, {ANY_CATEGORY}: 4}}",
    "model_type": "write lines of the form `name: value`",
    "string_pattern_mismatch": "a name has up to 60 letters, digits and hyphens, like more-local",
    "timezone_aware": "add the offset from UTC, like 2030-03-04T18:00+01:00",
}
