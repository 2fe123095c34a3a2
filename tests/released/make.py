"""Make this folder's archives and answers with citydesk 0.1.0 (commit 08e5616). They never change.

    git worktree add /srv/citydesk 08e5616
    export PYTHONPATH=/srv/citydesk/src:/srv/citydesk/tests:$PWD/tests
    python tests/released/make.py /srv/citydesk /srv/newsroom

The second folder must not exist, and is removed afterwards. MLflow records both paths.
"""

import json
import os
import re
import shutil
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from citydesk.serving.store import Click, Store, Writes
from labels.scripted import ScriptedServer
from projects import call, citydesk, settings
from released import ask
from serving.postgres import Postgres, find_programs

from citydesk import load
from citydesk.data.synthetic import newspaper
from citydesk.data.synthetic.settings import SyntheticSettings
from citydesk.labels.chain import label_articles
from citydesk.labels.labeller import Labeller
from citydesk.labels.settings import LabelSettings

HERE = Path(__file__).parent
SMALL = [
    "segments.categories=1",
    "tuning.trials=1",
    "tuning.space={learning_rate: {low: 0.001, high: 0.02, log: true}, dropout: [0.0, 0.1]}",
    "experts.sasrec.dimension=8",
    "experts.sasrec.blocks=1",
    "experts.sasrec.length=10",
    "evaluation.questions=500",
    "fusion.gated.width=16",
    "fusion.mlp.width=8",
    "fusion.mlp.questions=500",
    "fusion.mlp.epochs=3",
    "studies.fusion.protocols=[last_click]",
    "studies.fusion.questions=300",
    "studies.fusion.fusion_questions=500",
    "studies.fusion.trials=1",
    "studies.fusion.ablation=false",
    "studies.fusion.sasrec.dimension=8",
    "studies.fusion.sasrec.epochs=1",
    "studies.locality.questions=300",
    "serving.keep_days=36500",
]
OWN_STAGE = """\
  # Ours: the night editor wants a copy.
  night_copy:
    cmd: python -c "import shutil; shutil.copy('reports/leaderboard.csv', 'night.csv')"
    deps:
      - reports/leaderboard.csv
    outs:
      - night.csv

"""


def keep_answers(name, answers):
    text = json.dumps(answers, indent=1)
    one_line = re.sub(r"\[[^][{}]*\]", lambda match: json.dumps(json.loads(match[0])), text)
    (HERE / f"{name}.json").write_text(one_line + "\n")


def keep_folder(name, folder):
    def wanted(entry):
        entry.uid = entry.gid = 0
        entry.uname = entry.gname = ""
        return None if re.search(r"\.git/hooks|\.dvc/tmp|__pycache__", entry.name) else entry

    with tarfile.open(HERE / f"{name}.tar.xz", "w:xz", preset=9) as archive:
        archive.add(folder, name, filter=wanted)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def export(folder):
    """Write a newsroom's files, and return the time of the last click in microseconds."""
    clicks, articles = newspaper(SyntheticSettings(scale=0.2, days=10, audience=2.5), seed=0)
    random = np.random.default_rng(0)
    readers = clicks["reader_id"].astype("str")
    busiest = readers.value_counts().index
    clicks = clicks.assign(
        reader_id=readers.replace({busiest[0]: ask.REGULAR, busiest[1]: ask.ERASED}),
        time=clicks["time"].dt.floor("s"),
        device=np.array(["mobile", "desktop"])[pd.factorize(readers)[0] % 2],
        referrer=random.choice(["search.example", "social.example", ""], len(clicks)),
    )
    folder.mkdir(parents=True)
    clicks.to_csv(folder / "clicks.csv", index=False)
    articles.to_csv(folder / "articles.csv", index=False)
    return clicks["time"].max().value // 1000


def fill_store(location, start):
    bridge = {
        "article_id": "bridge",
        "title": "Broen åpner igjen",
        "url": "https://example.org/news/bridge",
        "category": "News",
        "subcategory": "traffic",
        "subtitle": "After two years",
        "body": "It's open.\nCars may cross.",
        "tags": "roads, council",
        "locality": "local",
        "published_at": start,
    }
    recalled = {"article_id": "recalled", "title": "Mayor resigns", "category": "News"}
    readers = [ask.REGULAR, ask.ERASED, "007", "læser"]
    reads = [(reader, article) for article in ("bridge", "a170", "recalled") for reader in readers]
    clicks = [
        Click(*read, start + 60_000_000 * number, ask.CONTEXT if number % 2 else {})
        for number, read in enumerate(reads, start=1)
    ]
    with closing(Store(location)) as store:
        store.write(Writes(clicks=clicks[:6], articles=[bridge, recalled]))
        store.write(Writes(clicks=clicks[6:]))
        store.write(Writes(articles=[{"article_id": "recalled", "label": "local"}]))
        store.write(Writes(withdrawn=["recalled", "a175"], erased=[ask.ERASED]))
        head = store.position().head
        edits = store.edits(0, head)
        return {
            "clicks": [list(click) for page in store.clicks(0, head) for click in page],
            "articles": edits.articles,
            "withdrawn": sorted(edits.withdrawn),
            "erased": store.identify(edits.erased, readers),
        }


def make_stores(project, start, scratch):
    contents = fill_store(project / ".citydesk/store.db", start)
    keep_answers("store", contents)
    scratch.mkdir()
    shutil.copy(project / ".citydesk/store.db", scratch)
    server = Postgres(find_programs())
    server.start()
    try:
        url = server.new_database()
        assert fill_store(url, start) == contents
        dump = call([server.programs / "pg_dump", "--inserts", "--no-owner", url], scratch).stdout
    finally:
        server.remove()
    (scratch / "postgresql.sql").write_text(re.sub(r"(?m)^(\\|--).*\n+", "", dump))
    keep_folder("store", scratch)


def make_bundles(project, scratch):
    chosen = json.loads((project / "reports/insights.json").read_text())
    assert chosen["best"] == "gated", chosen["best"]
    shutil.copytree(project / "artifacts/bundles", scratch)
    (scratch / "best").rename(scratch / "gated")
    keep_folder("bundles", scratch)
    folders = sorted(scratch.iterdir())
    keep_answers("bundles", {each.name: ask.without_readers(load(each)) for each in folders})


def make_project(release, project, scratch):
    start = export(project / "exports")
    files = ["--clicks", "exports/clicks.csv", "--articles", "exports/articles.csv"]
    citydesk("init", ".", *files, *settings(*SMALL), cwd=project)
    edit(project / "dvc.yaml", "  report:\n", OWN_STAGE + "  report:\n")
    edit(project / "dvc.yaml", "title: Training loss", "title: Loss in training # ours")
    edit(project / "studies/dvc.yaml", "  locality:\n", "  # Ours: monthly.\n  locality:\n")
    edit(project / "editorial.yaml", "# block: ", "block: {articles: [a178]}\n# block: ")
    citydesk("tune", "--trials", "2", cwd=project)
    print(citydesk("run", cwd=project).stdout, flush=True)
    make_bundles(project, scratch / "bundles")

    manual = (release / "docs/architecture.md").read_text()
    (project / "own_experts.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    print(citydesk("run", cwd=project).stdout, flush=True)
    if json.loads((project / "reports/registration.json").read_text())["champion"] != "3":
        citydesk("models", "promote", "3", "--reason", "It has our expert", cwd=project)
    for study in ("locality", "fusion"):
        citydesk("study", study, cwd=project)
    make_stores(project, start, scratch / "store")
    keep_folder("project", project)
    asked = {way: call([sys.executable, ask.__file__, way], project) for way in ("load", "pyfunc")}
    keep_answers("project", {way: json.loads(result.stdout) for way, result in asked.items()})


def headlines(count, seed):
    """One word in each gives its kind away. A third name a place, and a few are unclear."""
    random = np.random.default_rng(seed)
    words = {"local": ["council", "roadworks", "library"], "nonlocal": ["summit", "embassy"]}
    endings = {"local": ["from home", "in Syracuse"], "nonlocal": ["from abroad", "in Madrid"]}
    kinds = random.choice(list(words), count)
    titles = [
        f"{'Unclear' if number % 13 == 0 else 'New'} plan {seed}{number:03} for the "
        f"{random.choice(words[kind])} {endings[kind][number % 3 == 0]}"
        for number, kind in enumerate(kinds)
    ]
    known = np.where(np.arange(count) % 2, kinds, "")
    ids = [f"s{seed}{number:03}" for number in range(count)]
    return pd.DataFrame({"article_id": ids, "title": titles, "locality": known})


def make_labels(scratch):
    articles, later = headlines(200, seed=1), headlines(60, seed=2)
    with ScriptedServer() as server:
        server.script = ask.refuse_the_unclear
        llm = {"url": server.url, "model": "scripted"}
        chosen = LabelSettings(home="Syracuse, New York", llm=llm)
        result = label_articles(articles, chosen, cache=scratch / "cache")
        result.labeller.save(scratch / "chain")
        labelled = Labeller.load(scratch / "chain").label(later)
    assert set(labelled["locality_source"]) == {"editors", "keywords", "llm", "classifier"}
    articles.to_csv(scratch / "articles.csv", index=False)
    later.to_csv(scratch / "later.csv", index=False)
    keep_folder("labels", scratch)
    answers = {"articles": ask.labels_of(result.articles), "later": ask.labels_of(labelled)}
    keep_answers("labels", answers)


if __name__ == "__main__":
    release, project = map(Path, sys.argv[1:])
    assert not project.exists()
    os.environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}
    with tempfile.TemporaryDirectory() as scratch:
        make_project(release, project, Path(scratch))
        make_labels(Path(scratch, "labels"))
    shutil.rmtree(project)
