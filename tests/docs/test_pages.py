"""What can be checked of the manual without running it."""

import re
import shlex

import click
import pytest
from manual import PAGES, ROOT, SHELLS, blocks, prose

from citydesk.cli import main
from citydesk.editorial.rules import parse_rules
from citydesk.project.params import Params, load_params, override

every_page = pytest.mark.parametrize("page", PAGES)
# Up to a comment, a redirection or the next command.
COMMAND = re.compile(r"(?:^|&& |/bin/|pipeline ) *citydesk ([a-z][^#&|>\n]*)", re.MULTILINE)


def commands(group=main, path=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


def parse(line, whole=True):
    """Raise unless the command and its options exist. Prose may leave arguments out."""
    words, command = [word for word in shlex.split(line) if not word.startswith("$")], main
    while words and isinstance(command, click.Group):
        _, (name, *words), _ = command.make_parser(click.Context(command)).parse_args(words)
        command = command.get_command(None, name)
        assert command, f"There is no command `citydesk {line}`."
    context = click.Context(command)
    given, left, _ = command.make_parser(context).parse_args(list(words))
    assert not left, f"`citydesk {line}` has too many arguments."
    override(Params(), given.get("assignments", []))
    if whole:
        command.parse_args(context, words)


@pytest.fixture
def files_exist(monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: value)


@every_page
def test_every_citydesk_command_parses(page, files_exist):
    for _, code in blocks(page, *SHELLS, ""):
        for line in COMMAND.findall(code):
            parse(line)
    for span in re.findall(r"`([^`]+)`", prose(PAGES[page])):
        for line in COMMAND.findall(span):
            parse(line.strip().removesuffix(" -S"), whole=False)


def test_every_command_has_help_with_an_example_that_parses(files_exist):
    for path, command in commands():
        examples = COMMAND.findall(command.help)
        assert any(tuple(line.split()[: len(path)]) == path for line in examples), path
        assert "Example:" in command.help, path
        for line in examples:
            parse(line)
        for option in command.params:
            assert isinstance(option, click.Argument) or option.help, (path, option.name)


@pytest.mark.parametrize("line", ["rum", "run --fast", "run -S fusoin.x=1", "study", "ui 5000"])
def test_a_wrong_command_does_not_parse(line):
    with pytest.raises(Exception, match=r"no command|No such option|setting|Missing|too many"):
        parse(line)


@every_page
def test_yaml_examples_are_valid(page, tmp_path):
    for _, code in blocks(page, "yaml"):
        if page == "editorial" or code.startswith("boxes:"):
            parse_rules(code.encode(), page)
        else:
            (tmp_path / "params.yaml").write_text(code, "utf-8")
            load_params(tmp_path / "params.yaml")


def anchors(path):
    headings = re.findall(r"^#+ (.+)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(PAGES[page])):
        file, _, anchor = link.partition("#")
        target = PAGES[page].parent / file if file else PAGES[page]
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\(docs/(\w+)\.md\)", prose(ROOT / "README.md"))
    assert set(PAGES) - set(listed) == {"README"}
