"""A request's further candidates are found ahead and scored with the usual ones."""

import itertools

import pandas as pd
import pytest
from core.world import assert_same_lists

from citydesk.editorial.editorial import Editorial
from citydesk.editorial.rules import parse_rules
from citydesk.fusion.gated import Gated
from citydesk.recommender.request import Request

FILTERS = [
    {},
    {"category": "News"},
    {"locality": "local"},
    {"exclude": ["a150"]},
    {"among": ["a3"]},
]
RULES = [
    "{}",
    "{pins: [{article: a2, place: 2, until: 2199-01-01T00:00Z}], min_local_share: 0.9}",
    "{max_age_hours: {default: 30}, max_per_category: {default: 1}, block: {categories: [News]}}",
]


@pytest.fixture(scope="module")
def model(weights, frames):
    model = weights.fresh()
    model.observe(frames[0])
    return model


@pytest.mark.parametrize(("filters", "rules"), list(itertools.product(FILTERS, RULES)))
def test_the_list_is_the_one_that_further_passes_give(model, readers, monkeypatch, filters, rules):
    model.editorial = Editorial(parse_rules(rules.encode(), "rules"))
    together = model.rank_many([Request(reader, **filters) for reader in readers])
    ahead = [model.recommend(reader, **filters) for reader in readers]
    monkeypatch.setattr(Gated, "ignores_further_candidates", False)
    for reader, own, (articles, _) in zip(readers, ahead, together, strict=True):
        plain = model.recommend(reader, **filters)
        assert sorted(model.catalogue.find(plain["article_id"].tolist())) == sorted(articles)
        if len(plain) or len(own):
            assert_same_lists(own, plain)


def test_a_narrow_request_with_a_pin_is_scored_once(model, monkeypatch):
    passes, score = [], Gated.score
    monkeypatch.setattr(Gated, "score", lambda *given: passes.append(1) or score(*given))
    model.editorial = Editorial(parse_rules(RULES[1].encode(), "rules"))
    assert model.recommend(locality="local", k=30)["article_id"].is_unique
    assert len(passes) == 1
    monkeypatch.setattr(Gated, "ignores_further_candidates", False)
    model.recommend(locality="local", k=30)
    assert len(passes) > 2


def test_a_pin_from_the_archive_is_shown_only_where_it_could_be_retrieved(weights, frames):
    model = weights.fresh()
    model.observe(frames[0])
    names, dates = ["old", "withdrawn", "embargoed"], ["2001-01-01", "2001-01-01", "2190-01-01"]
    model.add_articles(pd.DataFrame({"article_id": names, "published_at": dates}))
    model.withdraw("withdrawn")
    assert not {*names} & {*model.recommend(k=80)["article_id"]}
    pins = ", ".join(
        f"{{article: {name}, place: {place}, until: 2199-01-01T00:00Z}}"
        for place, name in enumerate(names, start=1)
    )
    model.editorial = Editorial(parse_rules(f"pins: [{pins}]".encode(), "rules"))

    def pinned(**request):
        return [name for name in model.recommend(**request)["article_id"] if name in names]

    assert pinned() == ["old"]
    assert pinned(history=["old", "a3"]) == pinned(exclude=["old"]) == pinned(category="News") == []
