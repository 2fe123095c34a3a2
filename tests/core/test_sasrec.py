"""SASRec recovers what is planted in a log."""

import numpy as np
import pandas as pd
import pytest
import torch
from core.world import SMALL, assert_close, at, clicks_of, scored, whole_catalogue
from devices import on_each_device

from citydesk.data.log import Log
from citydesk.data.segments import LOCALITY_SEGMENTS, Segment
from citydesk.errors import CitydeskError
from citydesk.evaluation.metrics import ranks_of
from citydesk.experts.sasrec.examples import NextClicks, Sampler
from citydesk.experts.sasrec.network import SASRecNetwork
from citydesk.experts.sasrec.spectral import spectral_vectors
from citydesk.experts.sasrec.training import fit_sasrec, keep_helpful_heads
from citydesk.stream.stream import Stream

TOPICS = ["council", "hockey", "opera", "weather"]
RING = 24


def settings(**changes):
    return SMALL.model_copy(update={"epochs": 4, "learning_rate": 0.02, "batch": 8, **changes})


def ring(step=1, readers=200):
    """Every reader walks the same ring of articles, from a place of their own."""
    starts = np.random.default_rng(0).integers(RING, size=readers)
    rows = [(r, (s + step * n) % RING, r + n) for r, s in enumerate(starts) for n in range(5)]
    articles = pd.DataFrame({"article_id": range(RING), "locality": ["local", "nonlocal"] * 12})
    return Log.from_frames(clicks_of(*rows), articles)


def topical(column, first_day):
    """Each reader keeps to a topic, which only this column shows. Articles last a day."""
    random, clicks, articles = np.random.default_rng(first_day), [], []
    for day in range(first_day, first_day + 3):
        for topic in TOPICS:
            ids = [f"{day}-{topic}-{n}" for n in range(6)]
            text = f"Latest {topic} news" if column == "title" else topic
            articles += [
                {"article_id": one, column: text, "published_at": at(days=day)} for one in ids
            ]
            for reader in range(20):
                minute = day * 1440 + random.integers(600)
                read = random.permutation(ids)[:4]
                clicks += [(f"{day}-{topic}-{reader}", a, minute + n) for n, a in enumerate(read)]
    return Log.from_frames(clicks_of(*clicks), pd.DataFrame(articles))


def questions(log):
    return np.flatnonzero(log.returning())[-150:]


def hit_rate(model, log, signal=0):
    rows = questions(log)
    candidates = whole_catalogue(log, len(rows))
    scores = scored(model, log, rows, candidates)[signal]
    return (ranks_of(scores, candidates, log.article[rows]) == 1).mean()


def topic_rate(model, log):
    """How often the best article of the last day has the reader's topic. Chance is a quarter."""
    rows, last_day = questions(log), np.arange(48, 72)
    scores = scored(model, log, rows, np.tile(last_day, (len(rows), 1)))[0]
    return (last_day[scores.argmax(1)] // 6 == log.article[rows] // 6).mean()


@pytest.fixture(scope="module")
def walker():
    return fit_sasrec(ring(), settings(keyed_by="id"))


def test_keyed_by_id_it_learns_what_comes_next(walker):
    assert hit_rate(walker, ring()) > 0.95
    assert hit_rate(walker, ring(step=5)) < 0.1


@pytest.mark.parametrize(
    ("changes", "least"),
    [
        ({"keyed_by": "id", "negatives": 8}, 0.9),
        ({"keyed_by": "id", "loss": "bce", "epochs": 12}, 0.6),
        ({"keyed_by": "id", "blocks": 2, "attention_heads": 2, "dropout": 0}, 0.9),
        ({"keyed_by": "content", "epochs": 12}, 0.6),
    ],
    ids=["sampled softmax", "bce", "deeper", "ids beside content"],
)
@on_each_device
def test_each_variant_learns_it_too(changes, least, device):
    assert hit_rate(fit_sasrec(ring(), settings(**changes), device=device), ring()) > least


def test_attention_reaches_past_the_last_click():
    walks = [[f"first-{r % 4}", "hub", f"last-{r % 4}"] for r in range(300)]
    rows = [(r, article, r + n) for r, walk in enumerate(walks) for n, article in enumerate(walk)]
    log = Log.from_frames(clicks_of(*rows), None)
    assert (
        hit_rate(
            fit_sasrec(log, settings(keyed_by="id", epochs=12, dimension=32, learning_rate=0.01)),
            log,
        )
        > 0.95
    )


@pytest.mark.parametrize(
    ("column", "loss"),
    [("category", "softmax"), ("subcategory", "softmax"), ("title", "softmax"), ("title", "bce")],
)
@on_each_device
def test_keyed_by_content_it_scores_articles_that_it_has_never_seen(column, loss, device):
    model = fit_sasrec(topical(column, 0), settings(loss=loss), device=device)
    assert topic_rate(model, topical(column, 10)) > 0.9
    assert topic_rate(model, topical("url", 10)) < 0.5


def test_keyed_by_id_it_has_no_opinion_on_a_fresh_article(walker):
    log = Log.from_frames(clicks_of(("ann", 3, 0), ("ann", "fresh", 1), ("ann", 4, 2)), None)
    first, second, third = scored(walker, log, np.arange(3), whole_catalogue(log, 3))[0]
    assert np.isnan(first).all()  # a reader with no history
    assert np.isnan(second).tolist() == [False, True, False]
    assert_close(third, second)


def test_padding_changes_no_score(walker):
    log = ring()
    rows = questions(log)
    candidates = whole_catalogue(log, len(rows))
    together = scored(walker, log, rows, candidates)
    for question in range(0, len(rows), 31):
        alone = scored(walker, log, rows[[question]], candidates[:1])
        assert np.isfinite(alone).all()
        assert_close(alone[:, 0], together[:, question])


def test_a_segments_expert_learns_and_scores_its_own_articles_alone():
    log, local = ring(), LOCALITY_SEGMENTS[0]
    model = fit_sasrec(log, settings(keyed_by="id", epochs=10), segment=local)
    own = log.select(local.mask(log.catalogue)[log.article])
    assert hit_rate(model, own) > 0.95
    rows = questions(own)
    (scores,) = scored(model, own, rows, whole_catalogue(own, len(rows)))
    assert (np.isnan(scores) == ~local.mask(log.catalogue)).all()


@on_each_device
def test_each_head_answers_within_its_segment(device):
    log = ring()
    model = fit_sasrec(log, settings(keyed_by="id"), heads=LOCALITY_SEGMENTS, device=device)
    assert model.signals == ("sasrec:global", "sasrec:local", "sasrec:nonlocal")
    rows = questions(log)
    trunk, *heads = scored(model, log, rows, whole_catalogue(log, len(rows)))
    for signal, (segment, scores) in enumerate(zip(LOCALITY_SEGMENTS, heads, strict=True), 1):
        inside = segment.mask(log.catalogue)
        assert (np.isnan(scores) == ~inside).all()
        assert not np.allclose(scores[:, inside], trunk[:, inside], atol=0.1)
        assert hit_rate(model, log, signal) > 0.9 * inside[log.article[rows]].mean()


def test_a_category_head_is_kept_only_where_it_helps():
    log = ring()
    log.catalogue.update(
        pd.DataFrame({"article_id": range(RING), "category": ["A"] * 12 + ["B"] * 12})
    )
    heads = (*LOCALITY_SEGMENTS, Segment("A"), Segment("B"))
    model = fit_sasrec(log, settings(keyed_by="id", epochs=2), heads=heads)
    steps = model.weights["segments"]
    steps[:] = 0
    steps[2], steps[3] = np.eye(SMALL.dimension), -np.eye(SMALL.dimension)  # sharper, and blind
    assert keep_helpful_heads(model.fresh(), log).heads == heads[:3]
    assert keep_helpful_heads(model.fresh(), log.select(slice(0))).heads == LOCALITY_SEGMENTS


@on_each_device
def test_fine_tuning_starts_from_the_given_model_and_leaves_it_alone(walker, device):
    barely = settings(keyed_by="id", epochs=1, learning_rate=1e-5)
    assert (
        hit_rate(fit_sasrec(ring(readers=5), barely, start_from=walker, device=device), ring())
        > 0.95
    )
    retaught = fit_sasrec(
        ring(step=5), settings(keyed_by="id", epochs=6), start_from=walker, device=device
    )
    assert hit_rate(retaught, ring(step=5)) > 0.9
    assert hit_rate(walker, ring()) > 0.95


def test_the_same_seed_gives_the_same_weights_and_spares_the_callers_generator(train):
    before = torch.get_rng_state()
    first, again, other = (
        fit_sasrec(train, SMALL, seed, heads=LOCALITY_SEGMENTS).weights for seed in (1, 1, 2)
    )
    np.testing.assert_equal(first, again)
    assert not np.array_equal(first["tokens"], other["tokens"])
    assert torch.equal(torch.get_rng_state(), before)


def test_loading_and_scoring_leave_a_gpu_alone(walker, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for name in ("get_rng_state", "manual_seed", "manual_seed_all"):
        monkeypatch.setattr(torch.cuda, name, lambda *_: pytest.fail("It reached for the GPU."))
    assert hit_rate(walker.with_lift(1), ring()) > 0.95


def test_watching_the_epochs_changes_nothing(walker):
    seen = []
    watched = fit_sasrec(
        ring(), walker.settings, on_epoch=lambda n, loss, model: seen.append((n, loss, model()))
    )
    epochs, losses, models = zip(*seen, strict=True)
    assert epochs == (1, 2, 3, 4)
    assert losses[-1] < losses[0] / 2
    assert not np.array_equal(models[0].weights["tokens"], watched.weights["tokens"])
    np.testing.assert_equal(watched.weights, walker.weights)


def test_a_log_with_no_order_to_learn_and_a_diverging_run_are_named():
    one_each = Log.from_frames(clicks_of(*[(n, n % 5, n) for n in range(50)]), None)
    with pytest.raises(CitydeskError, match="No reader has two training clicks"):
        fit_sasrec(one_each, SMALL)
    with pytest.raises(CitydeskError, match="diverged"):
        fit_sasrec(ring(), settings(learning_rate=1e30, epochs=1))


def test_a_stray_date_does_not_change_what_counts_as_live(clicks):
    stray = clicks[:1].assign(time=pd.Timestamp("1970-01-01", tz="UTC"))
    usual, dated = (Log.from_frames(frame, None) for frame in (clicks, pd.concat([stray, clicks])))
    assert NextClicks(dated, 10).half_life == pytest.approx(
        NextClicks(usual, 10).half_life, rel=0.15
    )


def test_rows_hold_every_pair_and_never_join_two_readers(log):
    examples = NextClicks(log, 10)
    batches = examples.batches(8, np.random.default_rng(0))
    click, next_click, position = map(np.concatenate, zip(*batches, strict=True))
    assert len(np.unique(click)) == len(log) - len(np.unique(log.reader))
    assert (log.reader[click] == log.reader[next_click]).all()
    assert (click < next_click).all()
    assert ((position[:, 1:] > 0) == (click[:, 1:] == next_click[:, :-1])).all()


@pytest.mark.parametrize("count", [1, 3, 20, 10**9])
def test_the_newest_examples_are_each_readers_last(log, count):
    examples = NextClicks(log, 10)
    newest, age = examples.newest(count), pd.Series(log.reader).groupby(log.reader).cumcount(False)
    assert set(newest.click) == set(np.flatnonzero(age.between(1, count)))
    assert (examples.previous[newest.next_click] == newest.click).all()
    assert newest.clicked.tolist() == log.article[age <= count].tolist()
    assert len(examples.clicked) == len(log)


def test_keyed_by_id_a_longer_past_adds_no_training():
    def fitted(past):
        rows = [(r, n + r % 3, n + 1000) for r in range(20) for n in range(-past, 0)]
        return fit_sasrec(
            Log.from_frames(clicks_of(*rows), None), settings(keyed_by="id", epochs=2)
        )

    short, long = fitted(60), fitted(600)
    assert short.tokens == long.tokens
    np.testing.assert_equal(short.weights, long.weights)


def test_keyed_by_content_it_learns_from_old_clicks_too():
    rows = [(r, n, n) for r in range(20) for n in range(100)]
    assert "id=0" in fit_sasrec(Log.from_frames(clicks_of(*rows), None), SMALL).tokens


def test_keyed_by_id_it_knows_what_is_read_together_before_any_step():
    log = topical("url", 0)
    model = fit_sasrec(log, settings(keyed_by="id", dimension=12, epochs=1, learning_rate=1e-9))
    vectors = model.weights["tokens"]
    nearest = (vectors @ vectors.T - np.eye(len(vectors))).argmax(1)
    day_and_topic = np.array([token.rpartition("-")[0] for token in model.tokens])
    assert (day_and_topic[nearest] == day_and_topic).mean() > 0.95


def test_starting_vectors_tell_audiences_apart_and_say_nothing_of_a_lone_article():
    rows = [(r, f"{'ab'[r % 2]}{(r + n) % 3}", n) for r in range(12) for n in range(3)]
    log = Log.from_frames(clicks_of(*rows, ("ann", "alone", 9)), None)
    vectors = spectral_vectors(NextClicks(log, 10), np.arange(7), 2, np.random.default_rng(0))
    first, same, other, alone = vectors[log.catalogue.ids.find(["a0", "a1", "b0", "alone"])]
    assert first @ first == pytest.approx(2)
    assert first @ same > 1 > abs(first @ other)
    assert not alone.any()


def test_sampled_negatives_are_distinct_and_their_correction_is_unbiased(log):
    sampler, weight = (
        Sampler(log.article, 30, np.random.default_rng(0)),
        np.zeros(len(log.catalogue)),
    )
    for _ in range(2000):
        drawn, correction = sampler.draw()
        assert len(set(drawn)) == 30
        weight[drawn] += np.exp(correction) / 2000
    assert weight[np.unique(log.article)] == pytest.approx(1, abs=0.5)
    assert weight.sum() == pytest.approx(len(np.unique(log.article)), rel=0.02)


@pytest.mark.parametrize(("blocks", "heads"), [(1, 1), (2, 2), (3, 4)])
def test_a_reader_is_scored_by_the_state_that_training_gives_them(blocks, heads):
    torch.manual_seed(0)
    settings = SMALL.model_copy(update={"blocks": blocks, "attention_heads": heads})
    network, read = SASRecNetwork(settings, 5, 0, 0).eval(), torch.randn(4, 7, settings.dimension)
    last, causal = torch.tensor([0, 6, 3, 1]), torch.ones(7, 7, dtype=torch.bool).tril()
    every = network(read, torch.arange(7), causal)
    torch.testing.assert_close(network.readers(read, last), every[torch.arange(4), last])
    for row, end in enumerate(last):
        alone = network.readers(read[row : row + 1, : end + 1], None)
        torch.testing.assert_close(alone[0], every[row, end])


def test_an_article_that_changes_gets_a_new_vector():
    log = topical("title", 0)
    model = fit_sasrec(log, settings(epochs=1), 0)
    stream, articles = Stream.before(log), np.arange(len(log.catalogue), dtype=np.int32)[None]
    stream.observe(log)

    def scores(expert):
        out = np.empty((1, *articles.shape), np.float32)
        batch = stream.ask(log.reader[-1:], log.time[-1:] + 1, log.context[-1:])
        expert.score(batch, articles, out)
        return out

    before = scores(model)
    for article in (0, log.article[-1]):  # one that is only a candidate, and one that was read
        name = log.catalogue.ids.names[article]
        stream.catalogue.update({"article_id": [name], "title": ["Latest opera hockey"]})
        after = scores(model)
        assert not np.allclose(after, before)
        assert_close(after, scores(model.fresh()))
        before = after
