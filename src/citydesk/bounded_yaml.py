"""Limits on YAML that people edit, where a few lines can nest or repeat without end."""

from typing import Any

import yaml
from yaml.composer import Composer

MAX_DEPTH = 32
MAX_VALUES = 200_000


class BoundedComposer(Composer):
    """Goes before a loader among a class's bases. An alias counts as all that it stands for."""

    def compose_document(self) -> Any:
        self._depth = self._values = 0
        return super().compose_document()

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[attr-defined]
        self._depth += 1
        self._count(self._depth, event)
        node = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            self._count_inside(node, self._depth, event)
        self._depth -= 1
        return node

    def _count_inside(self, node: Any, depth: int, event: yaml.Event) -> None:
        if node.end_mark is None:
            raise _refusal("an alias stands inside the value that it names", event)
        for entry in node.value if isinstance(node, yaml.CollectionNode) else ():
            for child in entry if isinstance(entry, tuple) else (entry,):
                self._count(depth + 1, event)
                self._count_inside(child, depth + 1, event)

    def _count(self, depth: int, event: yaml.Event) -> None:
        self._values += 1
        if depth > MAX_DEPTH:
            raise _refusal(f"values are nested more than {MAX_DEPTH} deep", event)
        if self._values > MAX_VALUES:
            raise _refusal(f"it holds more than {MAX_VALUES:,} values", event)


def _refusal(problem: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
