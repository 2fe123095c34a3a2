"""What a long log costs in memory, and that saving it changes no answer."""

import copy
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from core.world import all_lists, assert_same_lists, untrained
from pyarrow.parquet import read_metadata

from citydesk.data.catalogue import Catalogue
from citydesk.data.click_file import read_clicks, write_clicks
from citydesk.data.log import Log
from citydesk.data.tables import DAY, timestamps
from citydesk.evaluation.replay import play_log, replay
from citydesk.experts.pairs import USED
from citydesk.experts.rules import SessionRules
from citydesk.experts.sknn import SKNN
from citydesk.fusion.features import FeatureExtractor
from citydesk.recommender.bundle import load_bundle, save_bundle
from citydesk.recommender.ranker import trending
from citydesk.stream import stream
from citydesk.stream.stream import NO_QUESTIONS, Stream


def random_log(clicks, readers, days, seed=0):
    """With re-reads and tied times, and articles that come and go."""
    random = np.random.default_rng(seed)
    time = np.sort(random.integers(days * 24, size=clicks)) * (DAY // 24)
    reader = random.integers(readers, size=clicks, dtype=np.int32)
    article = (time // DAY * 5 + random.integers(20, size=clicks)).astype(np.int32)
    catalogue = Catalogue(pd.DataFrame({"article_id": range(article.max() + 1)}))
    context = random.integers(3, size=(clicks, 2), dtype=np.int32)
    return Log(reader, article, time, context, ("region", "referrer"), catalogue)


def columns(log):
    return log.reader, log.article, log.time, log.context


class Seen:
    holds_readers = False

    def __init__(self):
        self.events = []

    def replay(self, batch):
        self.events.append(tuple(batch.events))


@pytest.mark.parametrize("days", [5, 40])
@pytest.mark.parametrize("seed", range(3))
def test_a_borrowed_log_gives_the_events_of_a_copied_one(monkeypatch, seed, days):
    monkeypatch.setattr(stream, "REMEMBERED_READS", 50)
    log, rows = random_log(2000, 30, days, seed), np.arange(3, 2000, 7)
    copied, borrowed, expected, seen = Stream.before(log), Stream.before(log), Seen(), Seen()
    list(copied.play(log, [expected], rows))
    list(play_log(borrowed, log, [seen], rows))
    assert borrowed.catalogue.retired.any() == (days > stream.IDLE_DAYS)
    np.testing.assert_equal(seen.events, expected.events)
    np.testing.assert_equal(columns(borrowed.histories.log()), columns(copied.histories.log()))


@pytest.mark.parametrize("change", ["erase", "record"])
def test_a_borrowed_log_is_never_written_to(change):
    whole = random_log(600, 30, 5)
    log, before = whole.select(slice(500)), copy.deepcopy(columns(whole))
    copied, borrowed = Stream.before(log), Stream.before(log)
    copied.observe(log)
    list(play_log(borrowed, log, [], NO_QUESTIONS))
    for one in (copied, borrowed):
        getattr(one.histories, change)(3 if change == "erase" else whole.select(slice(500, None)))
    np.testing.assert_equal(columns(borrowed.histories.log()), columns(copied.histories.log()))
    np.testing.assert_equal(columns(whole), before)


def test_a_replay_holds_no_copy_of_the_log(monkeypatch):
    monkeypatch.setattr(stream, "MOST_EVENTS", 1000)
    log, rows = random_log(200_000, 20_000, 10), np.arange(100)
    replay(Stream.before(log), log.select(slice(200)), rows, {"warm": trending(60)})
    tracemalloc.start()
    replay(Stream.before(log), log, rows, {"trending": trending(60)})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(column.nbytes for column in columns(log)) / 2


def test_a_table_of_pairs_is_not_much_larger_than_its_pairs(monkeypatch):
    monkeypatch.setattr(stream, "MOST_EVENTS", 100)
    log, rules = random_log(30_000, 10, 300), SessionRules()
    Stream.before(log).observe(log, [FeatureExtractor(None, [rules])])
    assert len(rules.pairs.keys) < 2.2 * rules.pairs.header[USED]


def test_readers_are_restored_alike_in_small_batches(monkeypatch, clicks, readers, tmp_path):
    model = untrained(SKNN())
    model.observe(clicks)
    save_bundle(model, tmp_path)
    monkeypatch.setattr(stream, "MOST_EVENTS", 999)
    loaded = load_bundle(tmp_path)
    loaded.observe(clicks)
    assert_same_lists(all_lists(loaded, readers), all_lists(model, readers))


@pytest.mark.parametrize("count", [0, 5, 2**20 + 1])
def test_the_click_file_lists_its_ids_once_and_reads_back(count, tmp_path):
    ids = pd.Categorical.from_codes(np.arange(count) % 3, pd.Index(["7", "a", "é"], dtype="str"))
    clicks = pd.DataFrame({"reader_id": ids, "time": timestamps(np.arange(count))})
    write_clicks(clicks, file := tmp_path / "clicks.parquet")
    read = read_clicks(file)
    assert read_metadata(file).num_row_groups == 1
    assert list(read) == list(clicks)
    assert read["time"].equals(clicks["time"])
    assert np.array_equal(read["reader_id"], clicks["reader_id"])
