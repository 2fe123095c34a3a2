"""Keyword arguments as the settings of params.yaml."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from citydesk.errors import CitydeskError
from citydesk.project.params import Params, check_params


def params_of(settings: Mapping[str, Any]) -> Params:
    """`fusion={"gated": {"epochs": 5}}` and `**{"fusion.gated.epochs": 5}` are the same."""
    defaults = Params()
    written = defaults.model_dump(mode="json")
    for key, value in settings.items():
        _assign(written, defaults, key, value)
    params = check_params(written, "The settings")
    for name in ("clicks", "articles", "ebnerd"):
        if getattr(params.data, name):
            raise CitydeskError(
                f"'data.{name}' is a project's setting. Give the clicks and articles as arguments."
            )
    return params


def _assign(section: dict[str, Any], defaults: Any, key: Any, value: Any) -> None:
    # Below the sections a key is the user's own, such as a tag, and may hold a dot.
    name, dot, rest = str(key).partition(".") if isinstance(defaults, BaseModel) else (key, "", "")
    default = getattr(defaults, name, None) if isinstance(defaults, BaseModel) else None
    if dot and isinstance(section.get(name), dict):
        _assign(section[name], default, rest, value)
    elif not dot and isinstance(default, BaseModel) and isinstance(value, Mapping):
        for inner, given in value.items():
            _assign(section[name], default, inner, given)
    else:
        section[key] = dict(value) if isinstance(value, Mapping) else value
