"""What every saved component of a recommender has: fields, learned weights and observed state."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, get_type_hints

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from citydesk.data.arrays import Arrays
from citydesk.errors import CitydeskError


@dataclass(eq=False)
class Component:
    """A dataclass whose fields go to JSON. `__post_init__` gives it its empty state."""

    kinds: ClassVar[dict[str, type[Component]]] = {}
    state_arrays: ClassVar[tuple[str, ...]] = ()  # the attributes that a bundle keeps
    weights: Arrays = field(default_factory=dict, kw_only=True, repr=False)

    def __init_subclass__(cls) -> None:
        Component.kinds[cls.stored_name()] = cls

    @classmethod
    def stored_name(cls) -> str:
        """Its name in a bundle. A user's own classes stand apart, so ours never displace them."""
        return cls.__name__ if cls.__module__.startswith("citydesk.") else f"own:{cls.__name__}"

    def fresh(self) -> Self:
        """The same weights, with empty state."""
        return dataclasses.replace(self)

    def state(self) -> Arrays:
        return {name: getattr(self, name) for name in self.state_arrays}

    def restore(self, state: Arrays) -> None:
        for name in self.state_arrays:
            setattr(self, name, state[name])

    def describe(self) -> dict[str, Any]:
        names = [item.name for item in dataclasses.fields(self) if item.name != "weights"]
        values = to_jsonable_python({name: getattr(self, name) for name in names})
        return {"kind": self.stored_name(), **values}

    @staticmethod
    def build(description: dict[str, Any], weights: Arrays) -> Any:
        values = dict(description)
        name = values.pop("kind")
        if name not in Component.kinds:
            raise CitydeskError(
                f"This model has a component of the unknown kind '{name.removeprefix('own:')}'. "
                "Import the module that defines it before loading, or upgrade citydesk."
            )
        types = get_type_hints(Component.kinds[name])
        checked = {key: TypeAdapter(types[key]).validate_python(values[key]) for key in values}
        return Component.kinds[name](**checked, weights=weights)
