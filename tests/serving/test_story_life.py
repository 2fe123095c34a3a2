"""A seeded, stateful property test: a newsroom's random day, beside a plain record of it.

Whoever is asked, the list holds the published stories, each once.
"""

import random
from dataclasses import dataclass, field
from urllib.parse import quote

import pandas as pd
import pytest
from projects import citydesk as command
from serving.newsroom import Site, eventually, running, served_copy

import citydesk
from citydesk.data.tables import DAY, now
from citydesk.serving import snapshots
from citydesk.serving.server import application
from citydesk.store.rows import StoredClick, Writes
from citydesk.store.store import Store

SEEDS, STEPS = range(4), 90
WORDS = ["ferry", "choir", "mill", "rowers", "bridge", "council", "school", "storm", "market"]
SPELLINGS = (str, str.upper, "{}/?utm_source=x".format, "{}/amp/".format, "{}/2/".format)


@dataclass
class Story:
    id: str
    urls: list[str]
    posted: int = 0  # how many of its addresses the service has been told
    is_published: bool = True
    is_withdrawn: bool = False
    readers: set[str] = field(default_factory=set)


class Newsroom:
    """Calls the service, and keeps a plain record of what should follow."""

    def __init__(self, seed):
        self.random, self.section = random.Random(seed), f"section-{seed}"
        self.stories = [Story(f"{seed}-{n}", [self.new_url()]) for n in range(10)]
        self.readers, self.erased = [f"reader-{seed}-{n}" for n in range(8)], set()

    def new_url(self):
        return f"https://paper.example/{self.section}/{'-'.join(self.random.sample(WORDS, 6))}"

    def step(self, site):
        steps = (
            [self.click] * 8 + [self.post] * 4 + [self.move, self.edit, self.flip, self.withdraw]
        )
        step = self.random.choice([*steps, *steps, self.stray, self.erase])
        step(site, self.random.choice(self.stories))

    def name_of(self, story):
        url = self.random.choice(SPELLINGS)(self.random.choice(story.urls))
        return self.random.choice([story.id, url, url])

    def click(self, site, story):
        reader = self.random.choice(self.readers)
        site.send_rows("clicks", {"reader_id": reader, "article_id": self.name_of(story)})
        story.readers.add(reader)

    def stray(self, site, _):
        name = self.random.choice([self.new_url(), "undefined", "https://other.example/a-free-win"])
        site.send_rows("clicks", *({"reader_id": r, "article_id": name} for r in self.readers))

    def post(self, site, story):
        about = {"article_id": story.id, "category": self.section, "title": story.id}
        about["subcategory"] = self.random.choice(WORDS)
        about["locality"] = self.random.choice(["local", "nonlocal"])
        for url in story.urls[min(story.posted, len(story.urls) - 1) :]:
            site.send_rows("articles", about | {"url": url})
        story.posted = len(story.urls)

    def move(self, site, story):
        story.urls.append(self.new_url())  # its first readers may come before the news of it
        self.click(site, story)
        self.post(site, story)

    def edit(self, site, story):
        if story.posted:
            site.send_rows("articles", {"article_id": story.id, "title": self.random.choice(WORDS)})

    def flip(self, site, story):
        if story.posted:
            story.is_published = not story.is_published
            status = "publish" if story.is_published else "trash"
            site.send_rows("articles", {"article_id": story.id, "status": status})

    def withdraw(self, site, story):
        if story.posted or not story.is_withdrawn:
            kind = "withdrawals" if story.is_withdrawn else "articles"
            site.delete(f"/v1/{kind}/{quote(self.name_of(story), safe='')}").raise_for_status()
            story.is_withdrawn = not story.is_withdrawn

    def erase(self, site, _):
        self.erased.add(reader := self.random.choice(self.readers))
        site.delete(f"/v1/readers/{reader}").raise_for_status()

    def expected(self, reader):
        has_read = lambda story: reader in story.readers - self.erased  # noqa: E731
        live = (s for s in self.stories if s.posted and s.is_published and not s.is_withdrawn)
        return sorted(story.id for story in live if not has_read(story))

    def lists(self, ask):
        """Each reader's, once it is seen to hold the right stories."""
        found = {reader: ask(reader, self.section) for reader in ["stranger", *self.readers]}
        for reader, listed in found.items():
            assert sorted(listed) == self.expected(reader), reader
        return found


def through(site):
    return lambda reader, section: site.listed(reader_id=reader, category=section, k=100)


def of(model):
    return lambda reader, section: list(
        model.recommend(reader, 100, category=section)["article_id"]
    )


def everything(site, newsrooms):
    whole = [site.answer(reader_id=room.readers[0], k=100) for room in newsrooms]
    return [room.lists(through(site)) for room in newsrooms], whole


def assert_same(ours, theirs):
    assert ours[0] == theirs[0]
    for one, other in zip(ours[1], theirs[1], strict=True):
        one, other = (pd.DataFrame(answer["articles"]) for answer in (one, other))
        pd.testing.assert_frame_equal(one, other, atol=1e-4)


def play(site, newsrooms, steps=STEPS):
    for number in range(steps):
        for room in newsrooms:
            room.step(site)
            if number % 15 == 0:
                room.lists(through(site))


@pytest.fixture
def project(trained_project, tmp_path, monkeypatch):
    """Its clock stands still, so that a later answer can equal an earlier one."""
    project, moment = served_copy(trained_project, tmp_path / "project"), now()
    monkeypatch.setattr("citydesk.store.live_model.now", lambda: moment)
    monkeypatch.chdir(project.root)
    return project


def served(project):
    return running(application(project))


@pytest.mark.slow
def test_the_service_a_restarted_one_and_the_next_run_list_the_same_stories(project):
    newsrooms = [Newsroom(seed) for seed in SEEDS]
    with served(project) as port, Site(project, port) as site:
        for room in newsrooms:  # an erased reader's clicks stay in the running counts
            room.erase(site, None)
            room.erase = room.click
        play(site, newsrooms)
        before = everything(site, newsrooms)
    with served(project) as port, Site(project, port) as site:
        assert_same(everything(site, newsrooms), before)
        for room in newsrooms:
            del room.erase
        play(site, newsrooms)
        assert all(len(room.erased) > 1 for room in newsrooms[:1])
    for room in newsrooms:
        room.lists(of(citydesk.load()))

    story = newsrooms[0].stories[0].id
    wrong_clocks = [StoredClick(str(t), story, t, {}) for t in (DAY, now() + 3 * DAY)]
    (store := Store(project.store)).write(Writes(wrong_clocks))
    store.close()
    command("run", cwd=project.root)
    trained, alone = citydesk.load(project.bundles / "best"), project.root.with_name("bundle")
    with served(project) as port, Site(project, port) as site:
        for room in newsrooms:
            room.lists(of(trained))
            room.lists(through(site))
    (project.bundles / "best").rename(alone)
    names = citydesk.load(alone).catalogue.ids.names
    assert not [name for name in names if "example" in name.lower() or name == "undefined"]


@pytest.mark.slow
def test_a_start_from_the_snapshot_answers_as_the_service_did(project, monkeypatch, caplog):
    monkeypatch.setattr(snapshots, "ROWS_BEHIND", 50)
    newsrooms = [Newsroom(seed) for seed in SEEDS[:2]]
    for room in newsrooms:
        room.erase = room.click
    with served(project) as port, Site(project, port) as site:
        play(site, newsrooms, 40)
        eventually(project.snapshot.exists)
        play(site, newsrooms, 20)
        before = everything(site, newsrooms)
    assert project.snapshot.stat().st_mode & 0o077 == 0

    with monkeypatch.context() as patch:
        patch.setattr("citydesk.serving.champion.load_to_serve", None)  # it must not be needed
        with served(project) as port, Site(project, port) as site:
            assert_same(everything(site, newsrooms), before)

    damaged = bytearray(project.snapshot.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    project.snapshot.write_bytes(damaged)
    with served(project) as port, Site(project, port) as site:
        assert_same(everything(site, newsrooms), before)
        assert "The snapshot is damaged" in caplog.text
        eventually(project.snapshot.exists)
        reader = newsrooms[0].readers[0]
        assert reader.encode() in project.snapshot.read_bytes()
        site.delete(f"/v1/readers/{reader}").raise_for_status()
        assert not project.snapshot.exists()
