"""The pins and blocks that editors made at the desk, which hold beside those of the file."""

from collections.abc import Mapping
from typing import NamedTuple

from citydesk.editorial.rules import EditorialRules, Pin


class DeskRules(NamedTuple):
    pins: tuple[Pin, ...] = ()  # the newest first
    blocked: tuple[str, ...] = ()
    addresses: Mapping[str, str] = {}  # by id, to find a story whose id has changed

    def live_pins(self, second: float) -> list[Pin]:
        return [pin for pin in self.pins if second < pin.until.timestamp()]

    def added_to(self, rules: EditorialRules, second: float) -> EditorialRules:
        """Without pins that have run out, since any rule at all makes an answer slower."""
        block = rules.block.model_copy(update={"articles": rules.block.articles + self.blocked})
        return rules.model_copy(
            update={"pins": (*self.live_pins(second), *rules.pins), "block": block}
        )
