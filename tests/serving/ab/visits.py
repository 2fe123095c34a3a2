"""Lists that were seen and clicked, written straight to a store."""

import json
import secrets
from contextlib import closing

from serving.sites import command

from citydesk.data.tables import now
from citydesk.serving.lists import click_at
from citydesk.store.project_store import ProjectStore
from citydesk.store.rows import PAGE_VIEW, Impression, ShownList, Writes


def shown_list(test="", arm="", reader=None, **changed):
    """Of three stories, the first of them local."""
    name = secrets.token_hex(8)
    unit, version = reader or PAGE_VIEW + name, arm or "starter"
    stories = ["a", "b", "c"], [True, False, False]
    shown = ShownList(name, now(), "default", version, test, arm, unit, reader, "page", *stories)
    return shown._replace(**changed)


def seen(shown, place=None):
    return click_at(shown, place, now(), shown.reader_id) if place else Impression(shown)


def write(project, impressions):
    with closing(ProjectStore(project)) as store:
        store.write(Writes(impressions=list(impressions)))


def visit(project, test, arm, clicks, readers=300, **changed):
    """Each reader has an id, and sees one list."""
    lists = (shown_list(test, arm, f"private-{arm}-{n}", **changed) for n in range(readers))
    write(project, (seen(shown, (n < clicks) * (1 + n % 2)) for n, shown in enumerate(lists)))


def shown_json(project, *name):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(command(project.root, "ab", "show", *name, "--json"), parse_constant=refuse)
