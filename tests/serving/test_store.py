from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from citydesk.data.tables import now
from citydesk.errors import CitydeskError
from citydesk.project.settings import ServingSettings
from citydesk.store import expiry
from citydesk.store import store as store_module
from citydesk.store.errors import StoreError
from citydesk.store.rows import StoredClick, Writes
from citydesk.store.store import Store


def click(reader, article, time=1):
    return StoredClick(reader, article, time, {})


def all_clicks(store):
    return [click for page in store.clicks(0, store.position().head) for click in page]


def test_clicks_come_back_unchanged_in_order_of_arrival(store, monkeypatch):
    monkeypatch.setattr(store_module, "PAGE", 2)
    monkeypatch.setattr(store_module, "_CLICKS", store_module._CLICKS.limit(2))
    names = ["007", "7", "x'); DROP TABLE citydesk_clicks; --", "Tromsø 🌧", "%(a)s :b ?"]
    sent = [StoredClick(name, name, 2**60 - n, {"region": name}) for n, name in enumerate(names)]
    store.write(Writes(clicks=sent))
    assert all_clicks(store) == sent


def test_a_batch_sent_twice_counts_once_even_with_new_times(store):
    store.write(Writes(clicks=[click("r", "a", 1), click("r", "b", 1), click("r", "a", 2)]))
    store.write(Writes(clicks=[click("r", "a", 3), click("r", "b", 3)]))
    assert all_clicks(store) == [click("r", "a", 1), click("r", "b", 1)]


def test_an_update_keeps_the_columns_that_it_leaves_out(store):
    first = store.write(Writes(articles=[{"article_id": "a", "title": "Old", "category": "news"}]))
    second = store.write(Writes(articles=[{"article_id": "a", "title": "New", "body": ""}]))
    given = {column: value for column, value in store.articles()[0].items() if value is not None}
    state = {"article_id": "a", "title": "New", "category": "news"}
    assert given == state | {"body": "", "addresses": "", "polled": ""}
    assert store.article_changes(first.head, second.head) == [(second.head, [state])]


def test_an_article_keeps_its_earlier_addresses(store):
    for url in ("x.example/a", "x.example/b", "x.example/c", "x.example/b"):
        store.write(Writes(articles=[{"article_id": "a", "url": url}]))
    (article,) = store.articles()
    assert (article["url"], article["addresses"]) == ("x.example/b", "x.example/a\nx.example/c")


def test_each_write_of_a_batch_learns_what_became_of_its_own_rows(store):
    store.write(Writes([click("r", "a")], [{"article_id": "a", "title": "A"}], erased=["gone"]))
    before, waiting = store.position(), StoredClick("r", "x.example/new", 1, {}, True)
    first = Writes([click("r", "a"), click("r", "b"), click("gone", "a"), waiting])
    second = Writes([click("r", "b")], [{"article_id": "a", "title": "A"}, {"article_id": "a"}])
    after = store.write(first, second)
    assert first.outcomes == {"repeated": 1, "stored": 1, "dropped": 1, "not_found": 1}
    assert second.outcomes == {"repeated": 3}
    assert store.article_changes(before.head, after.head) == []


def test_an_article_with_no_answer_from_the_chain_waits_again_when_it_changes(store):
    def waiting():
        return {article["article_id"] for article in store.unlabelled(10)}

    posted = [{"article_id": "a"}, {"article_id": "b"}, {"article_id": "c", "locality": "local"}]
    store.write(Writes(articles=posted))
    assert waiting() == {"a", "b"}
    labels = [{"article_id": "a", "label": ""}, {"article_id": "b", "label": "local"}]
    store.write(Writes(articles=labels))
    assert waiting() == set()
    store.write(Writes(articles=[{"article_id": name, "title": "More"} for name in "ab"]))
    assert waiting() == {"a"}


def test_an_erased_reader_stays_out_whichever_process_writes(store, location):
    with closing(Store(location)) as other:
        other.write(Writes(clicks=[click("gone", "a"), click("kept", "a")]))
        store.write(Writes(clicks=[click("gone", "b")], erased=["gone"]))
        other.write(Writes(clicks=[click("gone", "c")]))
        digests = other.erasures()
        assert other.identify(digests, ["kept", "gone", "unknown"]) == ["gone"]
    assert all_clicks(store) == [click("kept", "a")]


def test_an_erased_id_is_in_none_of_sqlite_s_files(tmp_path):
    def on_disk():
        return b"".join(file.read_bytes() for file in tmp_path.iterdir())

    with closing(Store(tmp_path / "store.db")) as store:
        store.write(Writes(clicks=[click(f"reader-{n % 50}-x", str(n)) for n in range(500)]))
        assert b"reader-7-x" in on_disk()
        store.write(Writes(erased=["reader-7-x"]))
        assert b"reader-7-x" not in on_disk()
    assert (tmp_path / "store.db").stat().st_mode & 0o077 == 0


def test_clicks_expire_by_their_arrival_and_nothing_else_does(store):
    old = [click(str(n), "a") for n in range(4_100)]
    store.write(Writes(clicks=old, articles=[{"article_id": "a"}], withdrawn=["a"], erased=["x"]))
    between = now()
    before = store.write(Writes(clicks=[click("new", "a", time=1)]))
    assert expiry.expire(store, between, now()) == len(old)
    assert all_clicks(store) == [click("new", "a")]
    after = store.position()
    assert all((store.articles(), store.withdrawals(0, after.head), store.erasures()))
    assert after.head > before.head
    assert expiry.expire(store, between, now()) == 0
    assert store.position() == after


def test_a_follower_misses_nothing_while_several_writers_race(location):
    def write(name):
        with closing(Store(location)) as store:  # they race to create the tables too
            for n in range(40):
                store.write(Writes(clicks=[click(name, str(n))]))

    seen, head = [], 0
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, name) for name in "abc"]
        with closing(Store(location)) as follower:
            finished = False
            while not finished:
                finished = all(writer.done() for writer in writers)
                upto = follower.position().head
                seen += [click for page in follower.clicks(head, upto) for click in page]
                head = upto
        for writer in writers:
            writer.result()
    assert sorted(seen) == sorted(click(name, str(n)) for name in "abc" for n in range(40))


def test_a_failed_write_leaves_nothing_and_names_no_reader(store):
    with pytest.raises(StoreError) as raised:
        store.write(Writes(clicks=[click("fine", "a"), click("secret", None)]))
    assert "secret" not in str(raised.value)
    assert (all_clicks(store), store.position().head) == ([], 0)


@pytest.mark.parametrize("url", ["store.db", "mysql://user:hunter2@db/x", "sqlite://"])
def test_an_unusable_address_is_refused_without_its_password(url):
    with pytest.raises(CitydeskError, match="postgresql://USER") as raised:
        Store(url)
    assert "hunter2" not in str(raised.value)


def test_params_may_not_hold_the_password():
    with pytest.raises(ValueError, match="PGPASSWORD"):
        ServingSettings(store="postgresql://citydesk:hunter2@db/citydesk")
