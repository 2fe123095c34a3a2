"""citydesk outside its checkout. Each environment borrows the dependencies of this one."""

import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from projects import TINY, call, settings

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
LOAD = """
import citydesk, mlflow
uri = "models:/citydesk@champion"
print(citydesk.__file__)
print(len(citydesk.load(uri).recommend("7")))
print(len(mlflow.pyfunc.load_model(uri).predict({"history": ["a170"], "k": 4})["article_id"][0]))
"""


def install(tmp_path, origin):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if origin == "wheel":
        call([sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path], source)
        (target,) = tmp_path.glob("*.whl")
    else:
        author = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
        for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
            call(["git", *arguments], source)
        target = f"git+{source.as_uri()}"
    call([sys.executable, "-m", "venv", "--without-pip", "venv"], tmp_path)
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed"]
    call([tmp_path / "venv/bin/python", "-m", "pip", "install", *options, target], tmp_path)
    shutil.rmtree(source)
    return tmp_path / "venv/bin", packages


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_trains_on_a_bare_log_loads_and_notices_new_code(tmp_path, origin):
    from citydesk.data.synthetic import newspaper
    from citydesk.data.synthetic.settings import SyntheticSettings

    programs, packages = install(tmp_path, origin)
    clicks, articles = newspaper(SyntheticSettings(scale=0.2, days=10, audience=5))
    clicks[["reader_id", "article_id", "time"]].to_csv(tmp_path / "clicks.csv", index=False)
    articles.drop(columns="locality").to_csv(tmp_path / "articles.csv", index=False)
    # One has no locality, the other no article table at all.
    files = ["--clicks", "clicks.csv", *["--articles", "articles.csv"] * (origin == "wheel")]
    call([programs / "citydesk", "init", "newsroom", *files, *settings(*TINY)], tmp_path)
    project = tmp_path / "newsroom"
    call([programs / "citydesk", "run"], project)
    where, listed, predicted = call([programs / "python", "-c", LOAD], project).stdout.split()
    assert (Path(where).is_relative_to(packages), listed, predicted) == (True, "10", "4")

    if origin == "wheel":
        with (packages / "citydesk/experts/sasrec/training.py").open("a") as code:
            code.write("CHANGED = True\n")
        said = call([programs / "citydesk", "run"], project).stdout
        assert "== experts" in said and "== label" not in said
