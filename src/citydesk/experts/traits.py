"""What is known of a reader before a click, as a few whole numbers."""

from enum import auto

from citydesk.compiled import Columns, inlined
from citydesk.data.arrays import Array
from citydesk.data.catalogue import LOCAL
from citydesk.data.tables import HOUR
from citydesk.stream.events import VISIT_GAP, Articles, Events
from citydesk.stream.histories import CLICK_DEPTH


class Trait(Columns):
    """One that is not known is -1."""

    IN_VISIT = auto()
    GAP = auto()
    READS = auto()
    LOCAL_SHARE = auto()
    FAVOURITE = auto()
    LAST_CATEGORY = auto()
    LAST_ARTICLE = auto()
    LAST_REFERRER = auto()
    REFERRER_BEFORE = auto()
    USUAL_REFERRER = auto()


TRAITS = len(Trait)  # the context columns follow them


@inlined
def _doublings(value: int, most: int) -> int:
    steps = 0
    while value > 0 and steps < most:
        value, steps = value >> 1, steps + 1
    return steps


@inlined
def _commonest(values: Array, count: int) -> tuple[int, int]:
    """The commonest of the first so many values, and how often it occurs."""
    commonest, most = -1, 0
    for position in range(count):
        same = 0
        for other in range(position, count if values[position] != commonest else 0):
            same += values[other] == values[position]
        if same > most:
            commonest, most = values[position], same
    return commonest, most


@inlined
def fill_traits(
    events: Events, articles: Articles, event: int, scratch: Array, traits: Array
) -> None:
    first = events.start[event]
    depth = min(events.start[event + 1] - first, CLICK_DEPTH)
    for trait in range(len(traits)):
        traits[trait] = events.context[event, trait - TRAITS] if trait >= TRAITS else -1
    if depth == 0:
        return
    gap, local = events.time[event] - events.past_time[first], 0
    in_visit = gap <= VISIT_GAP
    for back in range(depth):
        scratch[back] = articles.category[events.past_article[first + back]]
        local += articles.locality[events.past_article[first + back]] == LOCAL
    traits[Trait.IN_VISIT], traits[Trait.READS] = in_visit, _doublings(events.reads[event], 7)
    traits[Trait.GAP] = 0 if in_visit else 1 + _doublings(gap // (2 * HOUR), 5)
    traits[Trait.LOCAL_SHARE] = 2 * (2 * local + 1) // (depth + 1)
    traits[Trait.FAVOURITE], traits[Trait.LAST_CATEGORY] = _commonest(scratch, depth)[0], scratch[0]
    traits[Trait.LAST_ARTICLE] = events.past_article[first]
    traits[Trait.LAST_REFERRER] = events.past_referrer[first]
    traits[Trait.REFERRER_BEFORE] = events.past_referrer[first + 1] if depth > 1 else -1
    alike = 0  # earlier reads that, like this one, opened a visit or went on with one
    for past in range(first, first + depth):
        has_earlier = past + 1 < first + depth
        went_on = has_earlier and events.past_time[past] - events.past_time[past + 1] <= VISIT_GAP
        if went_on == in_visit:
            scratch[alike], alike = events.past_referrer[past], alike + 1
    usual, times = _commonest(scratch, alike)
    traits[Trait.USUAL_REFERRER] = 8 * usual + 7 * times // (alike + 1)


@inlined
def mixed(seed: int, value: int) -> int:
    product = (seed * 1_000_003 + value + 2) * 0x2545F4914F6CDD1D
    return product ^ product >> 31
