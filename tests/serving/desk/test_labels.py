"""An editor's answers: in a model that follows the store, on the page, and in the next run."""

import sys
from contextlib import closing

import pandas as pd
import pytest
from core.world import untrained
from projects import call
from serving.editor import logged_in, text_of
from serving.live_site import live_site, stories_in
from serving.newsroom import Site, eventually, running, served_copy

import citydesk
from citydesk.experts.trending import Trending
from citydesk.ingest.formats.delimited import read_csv
from citydesk.labels.chain import label_articles
from citydesk.labels.files import LabelFiles
from citydesk.labels.labeller import Labeller
from citydesk.labels.terms import Term
from citydesk.pipelines import fingerprint, label
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.project.upgrade import upgrade
from citydesk.serving.server import application
from citydesk.store.desk_corrections import add_correction, read_corrections, undo_correction
from citydesk.store.live_model import LiveModel
from citydesk.store.merging import store_version
from citydesk.store.project_store import ProjectStore
from citydesk.store.rows import Writes
from citydesk.store.snapshot import Snapshot

PAGE = "paper.example/news/fire-at-the-mill"
MARKUP = '<script>alert(1)</script> & "Ferry"'


def loaded(store, articles, version="", corrections=()):
    model = untrained(Trending(60), articles=pd.DataFrame(articles))
    model.store_version = version
    (live := LiveModel(model, "1", store, dict(corrections))).catch_up()
    return live


def resumed(live, store):
    snapshot = Snapshot.of(live, "key")
    weights = untrained(Trending(60))
    return LiveModel(snapshot.model_from(weights), "1", store, {}, snapshot.progress)


def localities(live):
    live.catch_up()
    return live.model.catalogue.to_frame().set_index("article_id")["locality"].to_dict()


def undo(store, number):
    undo_correction(store, next(one for one in read_corrections(store) if one.number == number))


def version_of(store):
    return f"{store.identity}:{store.position().head}:all"


def test_an_answer_outranks_every_other_label_until_it_is_undone(store):
    names = ["trained", "in-file", "posted", "guessed", "bare"]
    articles = {"article_id": names, "locality": ["nonlocal", "", "", "", ""]}
    in_file = {"in-file": "nonlocal"}
    running_all_along = loaded(store, articles, corrections=in_file)
    before = localities(running_all_along)
    numbers = [add_correction(store, name, "local", before[name]) for name in names]
    assert set(localities(running_all_along).values()) == {"local"}
    later = [{"article_id": name, "title": "Posted again"} for name in names]
    later[2]["locality"] = later[3]["label"] = "nonlocal"
    store.write(Writes(articles=later))
    running_all_along.catch_up()
    models = [
        running_all_along,
        resumed(running_all_along, store),
        loaded(store, articles, corrections=in_file),
    ]
    assert [localities(live) for live in models] == [dict.fromkeys(names, "local")] * 3

    for number in numbers:
        undo(store, number)
    models.append(loaded(store, articles, corrections=in_file))
    wanted = dict.fromkeys(names, "nonlocal") | {"bare": ""}
    assert [localities(live) for live in models] == [wanted] * 4


@pytest.mark.parametrize(("undone_first", "between"), [(0, "nonlocal"), (1, "local")])
def test_of_two_answers_the_later_holds_and_either_can_be_undone(store, undone_first, between):
    live = loaded(store, {"article_id": ["a"]})
    numbers = [add_correction(store, "a", locality, "") for locality in ("local", "nonlocal")]
    assert localities(live) == {"a": "nonlocal"}
    undo(store, numbers.pop(undone_first))
    assert localities(live) == {"a": between}
    undo(store, numbers.pop())
    assert localities(live) == {"a": ""}


def test_an_answer_can_be_undone_after_a_run_took_it_in_and_a_later_run_decides_anew(store):
    number = add_correction(store, "a", "local", "nonlocal")
    first_run = {"article_id": ["a"], "locality": "local"}, version_of(store)
    live = loaded(store, *first_run)
    from_snapshot = resumed(live, store)
    assert localities(live) == localities(from_snapshot) == {"a": "local"}
    undo(store, number)
    for one in (live, from_snapshot, loaded(store, *first_run)):
        assert localities(one) == {"a": "nonlocal"}
    assert localities(loaded(store, first_run[0], version_of(store))) == {"a": "local"}


def test_an_answer_follows_its_story_to_a_new_id_and_a_new_address(store):
    articles = {"article_id": [PAGE]}
    live = loaded(store, articles)
    number = add_correction(store, PAGE, "local", "", url=f"https://{PAGE}")
    for url in (f"https://{PAGE}", "https://paper.example/news/mill-burns"):
        store.write(Writes(articles=[{"article_id": "cms-7", "url": url, "locality": "nonlocal"}]))
        live.catch_up()
    models = live, resumed(live, store), loaded(store, articles)
    assert [localities(one) for one in models] == [{"cms-7": "local"}] * 3
    undo(store, number)
    assert [localities(one) for one in models] == [{"cms-7": "nonlocal"}] * 3


def test_an_answer_waits_for_its_story_and_leaves_an_older_one_at_that_address_alone(store):
    store.write(Writes(articles=[{"article_id": "today", "url": f"https://{PAGE}"}]))
    add_correction(store, "today", "local", "", url=f"https://{PAGE}")
    add_correction(store, "deleted", "local", "")
    live = loaded(store, {"article_id": ["last-year"], "url": f"https://{PAGE}"})
    assert localities(live) == {"last-year": "", "today": "local"}
    store.write(Writes(articles=[{"article_id": "deleted", "locality": "nonlocal"}]))
    assert localities(live)["deleted"] == "local"


@pytest.mark.parametrize("train_on_store", ["true", "false"])
def test_the_label_stage_takes_the_desk_over_the_file(tmp_path, train_on_store):
    project = Project(tmp_path)
    project.params_file.write_text(f"serving: {{train_on_store: {train_on_store}}}")
    project.clicks.parent.mkdir(parents=True)
    names = ["007", "=1+1", "renamed", "undone", "late"]
    urls = ["", "", f"https://{PAGE}", "", ""]
    pd.DataFrame({"article_id": names, "url": urls}).to_parquet(project.raw_articles)
    pd.DataFrame({"article_id": ["007"]}).to_parquet(project.clicks)
    (file := tmp_path / "labelling/corrections.csv").parent.mkdir()
    file.write_text(own := f"article_id,locality\n007,nonlocal\nundone,nonlocal\n{PAGE},nonlocal\n")
    fingerprint.write_desk_corrections(project, "")
    with_no_store = project.desk_corrections.read_bytes()

    with closing(ProjectStore(project)) as store:
        undo(store, add_correction(store, "undone", "local", "nonlocal"))
        fingerprint.write_desk_corrections(project, store_version(project))
        assert project.desk_corrections.read_bytes() == with_no_store
        add_correction(store, "007", "nonlocal", "")
        for name in ("007", "=1+1", "unknown"):
            add_correction(store, name, "local", "")
        add_correction(store, "former-id", "local", "", url=f"https://{PAGE}")
        version = store_version(project)
        add_correction(store, "late", "local", "")
    fingerprint.write_desk_corrections(project, version)
    label.run(project, Params())

    labelled = pd.read_parquet(project.articles)
    assert labelled["locality"].tolist() == ["local", "local", "local", "nonlocal", ""]
    assert labelled["locality_source"].tolist() == ["editors"] * 4 + [""]
    assert Labeller.load(project.labels / "chain").corrections == {"undone": "nonlocal"}
    assert file.read_text() == own


def shown(page):
    return page.xpath("string(//input[@name='story']/@value)")


def go(editor, page, word):
    """A button of a form that changes nothing."""
    button = next(one for one in page.iter("button") if word in text_of(one))
    return editor.page("/labels", **dict(next(button.iterancestors("form")).form_values()))


def read_by(site, **readers):
    clicks = [
        {"reader_id": f"reader-{number}", "article_id": name.replace("_", "-")}
        for name, count in readers.items()
        for number in range(count)
    ]
    site.send_rows("clicks", *clicks)


@pytest.mark.slow
def test_an_editor_settles_the_stories_of_a_site_that_has_never_run(tmp_path, monkeypatch):
    with live_site(tmp_path, "-S", "labels.home=Trondheim, Norway") as site:
        api, project = site.api, site.project
        project.editorial.write_text("boxes: {default: {locality: local}}")
        editor, other = (logged_in(project, api.base_url) for _ in range(2))

        def box():
            return set(stories_in(site.reader().open("story-59")))

        page = editor.page("/labels")
        assert shown(page) == "story-1"  # with no clicks, the newest that has no label
        assert "59 doubtful stories" in text_of(page) and "No readers yet" in text_of(page)
        read_by(api, story_0=9, story_7=5, story_3=4, story_9=3, story_8=2)
        api.delete("/v1/articles/story-9").raise_for_status()
        eventually(lambda: box() == {"story-0"})

        first = editor.page("/labels")
        assert shown(first) == "story-7" and "No label." in text_of(first)
        page = editor.press(first, "Local")
        assert shown(page) == "story-3" and box() == {"story-0", "story-7"}
        assert "Already settled" in text_of(editor.press(first, "Local"))
        monkeypatch.chdir(project.root)
        in_python = citydesk.load().recommend(locality="local")
        assert set(in_python["article_id"]) == {"story-0", "story-7"}

        page = go(editor, page, "Skip")
        assert shown(page) == "story-8" and shown(other.page("/labels")) == "story-3"
        assert shown(go(editor, page, "Undo")) == "story-3"
        page = editor.press(page, "Not local")
        assert shown(page) == "story-59" and "56 doubtful stories" in text_of(page)

        theirs = other.page("/labels", story=f"{site.web.url}/news/story-0")
        assert shown(theirs) == "story-0"
        assert shown(other.press(theirs, "Not local")) == "story-3" and box() == {"story-7"}
        assert "An editor settled that" in text_of(other.page("/labels", story="story-0"))
        assert editor.page("/changes").xpath("//main//li/div/text()") == [
            "“Ferry stays in Trondheim” is not local.",
            "“Headline8” is not local.",
            "“Headline7” is local.",
        ]

        page = editor.press(page, "Undo")
        assert shown(page) == "story-8"
        page = editor.press(page, "Undo")
        assert shown(page) == "story-7" and "Undo " not in text_of(page)
        assert api.listed(locality="local") == []

        form = first.xpath("//form[.//input[@name='story']]")[0]
        assert "no story “gone”" in text_of(editor.submit(form, story="gone"))
        assert "Check the field “locality”" in text_of(editor.submit(form, locality="near"))
        assert editor.get("/desk/labels", params={"story": "gone"}).status_code == 422


def with_a_classifier(project):
    """As a run leaves it whose classifier knows council from summit, and nothing else."""
    trained = pd.read_parquet(project.reader_articles)
    read = pd.read_parquet(project.reader_log)["article_id"].value_counts().index
    examples = pd.DataFrame(
        {
            "article_id": [f"example-{number}" for number in range(200)],
            "title": [
                f"{word} {number}" for number in range(100) for word in ("council", "summit")
            ],
            "locality": (["local", "nonlocal"] * 19 + ["nonlocal", "local"]) * 5,
        }
    )
    terms = [Term("Millbrook", "local"), Term("summit 7", "local")]
    result = label_articles(examples, files=LabelFiles(terms=terms))
    result.labeller.save(project.labels / "chain")
    reasons = trained[["article_id", "locality"]].assign(locality_source="classifier", doubt="")
    reasons.loc[reasons["article_id"].isin(read[[2, 5, 9]]), "doubt"] = "the classifier is unsure"
    reasons.to_parquet(project.label_reasons)
    return read[[2, 5, 9]].tolist()


@pytest.mark.slow
def test_the_doubts_of_the_last_run_and_of_later_stories_come_with_their_reasons(
    trained_project, tmp_path
):
    project = served_copy(trained_project, tmp_path / "news", retrain=False)
    of_run = with_a_classifier(project)
    titles = {
        "disputed": "summit 7",
        "unsure": "weather",
        "sure": "council 3",
        "agreed": "Millbrook council",
    }
    with running(application(project)) as port, Site(project, port) as site:
        editor = logged_in(project, site.base_url)
        assert shown(editor.page("/labels")) == of_run[0]
        new = [{"article_id": name, "title": title} for name, title in titles.items()]
        new[1] |= {"subtitle": MARKUP, "category": "Politics", "url": "javascript:alert(1)"}
        site.send_rows("articles", *new, {"article_id": of_run[1], "locality": "local"})
        read_by(site, disputed=2, unsure=1)
        eventually(lambda: "No label" not in text_of(editor.page("/labels", story="agreed")))
        project.label_reasons.unlink()  # as while a run is at work

        page, seen = editor.page("/labels"), {}
        while story := shown(page):
            seen[story], page = page, go(editor, page, "Skip")
        assert list(seen) == [of_run[0], of_run[2], "disputed", "unsure"]
        assert "You have skipped all that are left." in text_of(page)
        assert "a weak one" in text_of(seen[of_run[0]]) and "a weak one" in text_of(seen["unsure"])
        assert "worded like stories that are not local" in text_of(seen["disputed"])
        assert all(words in text_of(seen["unsure"]) for words in (MARKUP, "Politics", "1 reader"))
        assert not seen["unsure"].xpath("//main//script | //a[starts-with(@href, 'javascript')]")
        assert "Local, going by the place names" in text_of(editor.page("/labels", story="agreed"))

        for page in seen.values():
            editor.press(page, "Not local")
        assert "No story is doubtful" in text_of(editor.page("/labels"))


@pytest.mark.slow
def test_dvc_reruns_the_label_stage_for_an_answer_and_for_nothing_else(trained_project, tmp_path):
    project = served_copy(trained_project, tmp_path / "news", train_on_store=False)

    def is_rerun():
        said = call([sys.executable, "-m", "dvc", "repro", "label"], project.root).stdout
        return "Running stage 'label'" in said

    upgrade(project)
    is_rerun()
    articles = pd.read_parquet(project.articles)
    story = articles.loc[articles["locality"] == "nonlocal", "article_id"].iloc[0]
    with closing(ProjectStore(project)) as store:
        undo(store, add_correction(store, story, "local", "nonlocal"))
        assert not is_rerun()
        add_correction(store, story, "local", "nonlocal")
    assert is_rerun()
    assert (
        pd.read_parquet(project.articles).set_index("article_id").at[story, "locality"] == "local"
    )
    assert read_csv(project.desk_corrections)["article_id"].tolist() == [story]
    assert "desk-corrections.csv" in (project.root / "dvc.lock").read_text()
