"""The demo's project: an ordinary one, whose files are marked as made up."""

from pathlib import Path

from citydesk.ab.start import start
from citydesk.demo.newspaper import Newspaper
from citydesk.editorial.rules import DEFAULT_BOX
from citydesk.project.folder import Project
from citydesk.project.params import check_params
from citydesk.project.scaffold import write_project

BOXES = DEFAULT_BOX, "more-local"
EDITORIAL = """
boxes:
  default: {heading: Read next, layout: grid}
  more-local: {heading: More local news, locality: local, max_age_hours: 48}
"""
TEST, ARMS = "demo", ["most_read", "champion"]


def make_project(folder: Path, paper: Newspaper) -> Project:
    project = Project(folder)
    data = {"clicks": "clicks.parquet", "articles": "articles.csv"}
    settings = {
        "data": data | {"article_pattern": r"-a\d+$", "made_up": True},
        "serving": {"origins": [paper.address, paper.address.replace("127.0.0.1", "localhost")]},
    }
    write_project(folder, check_params(settings, "The demo"))
    rules = project.editorial.read_text("utf-8").partition("\n# boxes:")[0]
    project.editorial.write_text(rules + EDITORIAL, "utf-8")
    paper.past_clicks().to_parquet(folder / data["clicks"], index=False)
    # Stories that name no place come without a label, for an editor to settle at the desk.
    labels = paper.table["locality"].mask(paper.table["title"].str.startswith("The "), "")
    paper.table.assign(locality=labels).to_csv(folder / data["articles"], index=False)
    start(project, TEST, ARMS, DEFAULT_BOX)
    return project
