"""The page Health, over HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest
from serving.editor import logged_in, text_of
from serving.live_site import live_site
from serving.new_site import ago
from serving.newsroom import Site, eventually, registry_of, running, served_copy

from citydesk.data.tables import DAY, HOUR, now
from citydesk.evaluation.promotion import Comparison, decide
from citydesk.evaluation.significance import Interval
from citydesk.serving.desk import health
from citydesk.serving.desk.health_words import silences, why
from citydesk.serving.server import application
from citydesk.store import arrivals
from citydesk.store.arrivals import Arrivals, read_arrivals
from citydesk.store.errors import StoreError
from citydesk.store.project_store import ProjectStore
from citydesk.store.retraining import RetrainingState, read_state, replace_state
from citydesk.store.rows import StoredClick, Writes
from citydesk.tracking.registration import FALLBACKS
from citydesk.tracking.registry import Registry


@pytest.fixture
def site(tmp_path):
    with live_site(tmp_path) as site:
        site.editor = logged_in(site.project, site.api.base_url)
        yield site


def part(editor, name):
    return text_of(editor.page("/health").get_element_by_id(name))


@pytest.mark.slow
def test_a_new_site_is_led_to_its_first_click(site):
    editor, reader = site.editor, site.reader(consents=True)
    assert "No page view has arrived yet. Put the box's tags" in part(editor, "problems")
    assert "The starter. It needs no training" in part(editor, "model")
    assert "None has ended yet" in part(editor, "run")
    box = reader.open("story-1")
    site.settle()
    assert "no reader has seen a box" in part(editor, "problems")
    reader.click(box)
    site.api.publish(published_at=ago(3.5))
    site.api.publish(published_at=ago(-5))
    assert part(editor, "problems") == "All is well."
    table = editor.page("/health").xpath("//*[@id='arrivals']//tbody/tr")
    assert [[text_of(cell) for cell in row[2:]] for row in table] == [*[["1", "1"]] * 3, ["0", "1"]]
    assert text_of(table[-1][1]) == "3 hours ago"
    assert reader.id not in editor.get("/desk/health").text

    site.project.editorial.write_text("boxes: {side: {ranker: newest}}")
    eventually(lambda: "The box “side” shows “newest” instead" in part(editor, "model"))
    editor.headers["X-Forwarded-Proto"] = "https"
    script = f'<script async src="https://{editor.base_url.netloc.decode()}/box/citydesk.js">'
    assert part(editor, "tags-1") == f"{script}</script> <citydesk-box></citydesk-box>"
    assert part(editor, "tags-2").endswith('<citydesk-box name="side"></citydesk-box>')
    site.project.editorial.write_text("pins: [")
    eventually(lambda: "in force. citydesk rules names the fault" in part(editor, "problems"))


@pytest.mark.slow
def test_a_failed_run_shows_its_stage_and_none_of_its_log(site):
    site.project.run_log.write_text("\n== ingest\n\n== validate\nKeyError: 'private-7'\n")
    with closing(ProjectStore(site.project)) as store:
        replace_state(store, read_state(store), RetrainingState(failures=2, ended=now()))
    assert "while checking the data. That makes 2 failures" in part(site.editor, "run")
    assert "private" not in site.editor.get("/desk/health").text

    site.project.reports.mkdir(exist_ok=True)
    site.project.registration.write_text(json.dumps({"summary": "Version 4 is not promoted."}))
    said = part(site.editor, "run")
    assert "It ended without a fault" in said
    assert "It was not put in use" in said


@pytest.mark.slow
def test_it_opens_while_the_store_or_the_registry_does_not_answer(site, monkeypatch):
    def fail(*_):
        raise StoreError("It is down.")

    over = Event()
    monkeypatch.setattr(health, "STORE_SECONDS", 0.05)
    monkeypatch.setattr(Registry, "_search_models", lambda *_: over.wait() and [])
    try:
        for read in (fail, lambda *_: over.wait()):
            monkeypatch.setattr(health, "read_arrivals", read)
            said = text_of(site.editor.page("/health"))
            assert "The store cannot be used" in said
            assert "The starter" in said
            assert "No page view" not in said
    finally:
        over.set()


@pytest.mark.slow
def test_a_rollback_is_made_once_reaches_every_worker_and_is_undone(
    trained_project, tmp_path, monkeypatch
):
    project = served_copy(trained_project, tmp_path / "news", champion_seconds=3600)
    registry = registry_of(project)
    third = registry.add(project.bundles / "trending", registry.get("1").run_id, {"fusion": "t"})
    registry.promote("2", "Promoted by hand.")
    registry.promote(third, "Promoted by hand. <b>Bold</b>")
    with (
        running(application(project)) as port,
        running(application(project)) as other_port,
        Site(project, other_port) as other,
        closing(logged_in(project, f"http://127.0.0.1:{port}")) as editor,
    ):

        def is_served(version):
            return other.get("/healthz").json()["model_version"] == version

        page = editor.page("/health")
        assert "Promoted by hand. <b>Bold</b>" in text_of(page)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda _: editor.press(page, "Roll back from version 3"), range(2)))
        assert "Nothing was changed" in text_of(editor.press(page, "Roll back"))
        assert (registry.version_of("champion"), registry.held()) == ("2", True)
        eventually(lambda: is_served("2") and "Rolled back" in project.report.read_text("utf-8"))
        monkeypatch.setattr(health, "refresh_report_soon", lambda _: None)  # it takes seconds
        eventually(lambda: "Someone went back to it" in part(editor, "model"))
        changes = editor.page("/changes")
        assert len(changes.xpath("//main//li")) == 1

        editor.press(editor.page("/health"), "Roll back from version 2 to version 1")
        assert "Nothing was changed" in text_of(editor.press(changes, "Undo"))
        for version, is_held in (("2", True), ("3", False)):
            editor.press(editor.page("/health"), "Undo the rollback")
            assert (registry.version_of("champion"), registry.held()) == (version, is_held)
        eventually(lambda: is_served("3"))


def test_only_the_newest_rows_are_counted(store, monkeypatch):
    assert read_arrivals(store, now())["views"] == (None, 0, 0)
    views = [StoredClick(f"reader-{n}", "story", now(), {}) for n in range(7)]
    store.write(Writes(clicks=[*views, views[0]._replace(article_id="b", history_only=True)]))
    assert read_arrivals(store, now())["views"][1:] == (7, 7)
    assert read_arrivals(store, now() + 2 * HOUR)["views"][1:] == (0, 7)
    monkeypatch.setattr(arrivals, "MOST_COUNTED", 5)
    assert read_arrivals(store, now())["views"][1:] == (5, 5)


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        ({}, ""),
        ({"views": Arrivals(DAY, 0, 0)}, "No page view has arrived for over a day."),
        ({"clicks": Arrivals(None, 0, 0)}, "no click in it has arrived"),
        ({"clicks": Arrivals(None, 0, 0), "boxes": Arrivals(9 * DAY, 1, 40)}, ""),
        ({"stories": Arrivals(DAY, 0, 0)}, "No new story"),
        ({"stories": Arrivals(None, 0, 0)}, "No story is known"),
    ],
)
def test_silence_is_a_problem(changed, said):
    busy = dict.fromkeys(("views", "boxes", "clicks", "stories"), Arrivals(9 * DAY, 50, 900))
    found = [problem.effect for problem in silences(busy | changed, 9 * DAY)]
    assert [said in effect for effect in found] == [True] * bool(said)


def test_every_reason_of_a_run_has_plain_words():
    ahead, level = (Comparison(0.3, 0.2, Interval(d, d - 0.01, d + 0.01, 0), 900) for d in (0.1, 0))
    champions = None, lambda: (ahead, False), lambda: (level, True)
    reasons = [decide(ahead, ahead, champion).reason for champion in champions]
    reasons += [reason for reason, _ in FALLBACKS.values()]
    assert len(set(map(why, reasons)) - set(reasons)) == 5
