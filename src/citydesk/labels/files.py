"""The files that editors keep: corrections, keywords and the prompt."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from citydesk.data.tables import locality_of
from citydesk.errors import CitydeskError
from citydesk.ingest.formats.delimited import read_csv
from citydesk.labels.prompt import DEFAULT_TEMPLATE
from citydesk.labels.terms import Term

FOLDER = "labelling"
IGNORE = "ignore"


@dataclass(frozen=True)
class LabelFiles:
    corrections: dict[str, str] = field(default_factory=dict)
    terms: list[Term] = field(default_factory=list)
    prompt: str = DEFAULT_TEMPLATE

    @classmethod
    def read(
        cls,
        root: Path | None = None,
        corrections: Iterable[Path] = (),
        keywords: Iterable[Path] = (),
        prompt: Path | None = None,
    ) -> LabelFiles:
        """The files of the project at `root`, and then the given ones. A later row wins."""

        def kept(pattern: str) -> list[Path]:
            # By stem, so that corrections-may.csv comes after corrections.csv.
            found = (root / FOLDER).glob(pattern) if root else ()
            return sorted(found, key=lambda path: path.stem)

        labels: dict[str, str] = {}
        for article, label in _corrections([*kept("corrections*.csv"), *corrections]):
            labels.pop(article, None)  # to stay in order: another row may name it by its URL
            labels[article] = label
        terms = {(t.key, t.text[-1] == "*"): t for t in _terms([*kept("keywords*.csv"), *keywords])}
        prompt = prompt or next(iter(kept("prompt.txt")), None)
        return cls(labels, list(terms.values()), _template(prompt) if prompt else DEFAULT_TEMPLATE)


def _rows(paths: list[Path], *names: str) -> Iterator[tuple[Path, str, str]]:
    """Each row's file, the first of its named cells that is filled, and its label."""
    for path in paths:
        table = read_csv(path)
        columns = [name for name in names if name in table]
        if not columns or "locality" not in table:
            found = ", ".join(table.columns) or "none"
            raise CitydeskError(
                f"{path} needs the columns {names[0]} and locality (found: {found})."
            )
        for label, *cells in table[["locality", *columns]].itertuples(index=False):
            value = next(filter(None, map(str.strip, cells)), "")
            if value or label.strip():
                yield path, value, label.strip()


def _corrections(paths: list[Path]) -> Iterator[tuple[str, str]]:
    for path, article, label in _rows(paths, "article_id", "url"):
        if label:  # an editor may leave rows of the doubtful list open
            yield article, _locality(label, f"{path}, article {article!r}", "nothing")


def _terms(paths: list[Path]) -> Iterator[Term]:
    for path, text, label in _rows(paths, "term"):
        where = f"{path}, term {text!r}"
        term = Term(text, "" if label.lower() == IGNORE else _locality(label, where, IGNORE))
        if not term.key or "*" in text[:-1]:
            raise CitydeskError(f"{where}: a term is one or more words, and only its end may be *.")
        yield term


def _locality(label: str, where: str, otherwise: str) -> str:
    with suppress(CitydeskError):
        if locality := locality_of(label):
            return locality
    raise CitydeskError(f"{where}: {label!r} is no locality. Use local, nonlocal or {otherwise}.")


def _template(path: Path) -> str:
    try:
        template = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise CitydeskError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    with suppress(KeyError, ValueError):
        if Template(template).substitute(area="", article="\0").count("\0") == 1:
            return template
    raise CitydeskError(
        f"{path} must hold $article once, may hold $area, and writes any other $ as $$."
    )
