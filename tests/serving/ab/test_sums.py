"""What the store keeps up to date, against a plain count of what was sent to it."""

from collections import Counter, defaultdict
from random import Random

import pytest
from serving.ab.visits import seen, shown_list

from citydesk.data.tables import HOUR, NEVER, now
from citydesk.evaluation.ab.design import ALL_BOXES, ABTest
from citydesk.evaluation.ab.statistics import Sums
from citydesk.store import expiry, schema
from citydesk.store.ab_tests import read_result, start_test
from citydesk.store.list_totals import read_totals
from citydesk.store.rows import Impression, StoredClick, Writes

START = now() - 40 * HOUR


def begin(store):
    start_test(store, ABTest("t", ALL_BOXES, ["own", "b"], [0.5, 0.5], 1000, START))


def random_events(random):
    """Clicks come before their views, twice, and in several places of a list."""
    events = []
    for number in range(40):
        reader, arm = f"r{number}" if number % 3 else None, random.choice(["own", "b"])
        page = shown_list("t", arm, reader, time=START + random.randrange(30 * HOUR))
        for n in range(random.choice([1, 1, 2, 5, 30])):
            shown = page._replace(list_id=f"{number}-{n}", box=random.choice(["default", "side"]))
            events += [Impression(shown, is_empty=arm == "own" and n % 4 == 0)] * random.randrange(
                3
            )
            events += [
                seen(shown, random.randint(1, 3)) for _ in range(random.choice([0, 0, 1, 3]))
            ]
        for n in range(random.randrange(4) if reader else 0):
            events += [
                StoredClick(reader, f"s{n}", START + random.randrange(-HOUR, 30 * HOUR), {})
            ] * 2
    random.shuffle(events)
    return events


def plain_sums(events):
    first, clicked, lists, reads = {}, {}, defaultdict(list), defaultdict(set)
    for event in events:
        if isinstance(event, StoredClick):
            reads[event.reader_id] |= {event.time} if event.time >= START else set()
        else:
            first.setdefault(event.shown.list_id, event)
            if event.click:
                clicked.setdefault(event.shown.list_id, event.click)
    sums, totals = defaultdict(Sums), Counter()
    for name, event in first.items():
        lists[event.shown.unit].append(event)
        totals[event.shown.box, "views"] += 1
        if click := clicked.get(name):
            totals.update([(event.shown.box, "clicks"), (click.place, "clicks")])
    for unit, theirs in lists.items():
        shown, counted = theirs[0].shown, theirs[:20]
        clicks = [clicked[one.shown.list_id] for one in counted if one.shown.list_id in clicked]
        ratios = {
            "click_rate": (len(clicks), len(counted)),
            "local_share": (sum(click.place == 1 for click in clicks), len(clicks)),
            "empty_share": (sum(one.is_empty for one in counted), len(counted)),
        }
        if shown.reader_id:
            ratios["pages_per_reader"] = max(len(reads[unit]), 1), 1
            ratios["return_rate"] = int(max(reads[unit], default=0) - shown.time >= 12 * HOUR), 1
        for metric, (y, z) in ratios.items():
            one = Sums(1, int(y > 0), y, z, y * y, z * z, y * z)
            sums[shown.arm, metric] = sums[shown.arm, metric].plus(one)
    return sums, totals


@pytest.mark.parametrize("seed", range(3))
def test_the_sums_are_those_of_a_plain_count_however_the_events_are_batched(store, seed):
    begin(store)
    events = left = random_events(random := Random(seed))
    while left:
        size = random.choice([1, 3, 20, 100])
        batch, left = left[:size], left[size:]
        clicks = [one for one in batch if isinstance(one, StoredClick)]
        impressions = [one for one in batch if isinstance(one, Impression)]
        store.write(Writes(clicks=clicks), Writes(impressions=impressions))
    sums, totals = plain_sums(events)
    assert read_result(store, "t").totals == sums
    found = {(row["place"], "clicks"): row["clicks"] for row in read_totals(store, ["place"])}
    for row in read_totals(store, ["box"]):
        found |= {(row["box"], name): row[name] for name in ("views", "clicks")}
    assert found == totals


def test_a_result_outlives_erasure_and_expiry(store):
    begin(store)
    events = random_events(Random(0))
    store.write(Writes(impressions=[one for one in events if isinstance(one, Impression)]))
    before = read_result(store, "t").figures(), read_totals(store, ["day", "box", "place"])
    assert before[0]["arms"]["b"]["clicks"] > 20
    store.write(Writes(erased=["r1", "r2", "r4"]))
    expiry.expire(store, NEVER, now())
    with store.transaction() as db:
        assert not any(db.execute(table.select()).all() for table in schema.EXPIRING)
    assert (
        read_result(store, "t").figures(),
        read_totals(store, ["day", "box", "place"]),
    ) == before
