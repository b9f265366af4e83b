"""Links lead somewhere, nothing is left out, and every command that is shown is one that exists."""

import argparse
import re
import shlex
import tomllib
from importlib import import_module

import pytest
from docs.manual import FENCE, PAGES, ROOT

import sciverify as sv
from sciverify.cli import COMMANDS, main

FILES = [*PAGES.values(), *ROOT.glob("examples/*/README.md"), *ROOT.glob("[rtb]*/README.md")]
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(ROOT)))


def prose(path):
    return FENCE.sub("", path.read_text(encoding="utf-8"))


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def parse_calls(text):
    """Parses each line that calls a command, and gives their number."""
    calls = re.findall(r"^(?: *|exec |Example: )sciverify (\w+) (.*)", text.replace("\\\n", ""), re.MULTILINE)
    calls = [(name, rest) for name, rest in calls if name in COMMANDS]
    for name, rest in calls:
        parser = argparse.ArgumentParser(allow_abbrev=False)
        import_module(f"sciverify.cli.{name}").add_arguments(parser)
        parser.parse_args(shlex.split(re.sub(r"\[(--.*?)\]", r"\1", rest), comments=True))
    return len(calls)


@each_file
def test_links_resolve(path):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(path))):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


@each_file
def test_commands_that_are_shown_parse(path):
    parse_calls(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    assert parse_calls(capsys.readouterr().out.partition("Example:")[2]) > 0


def test_the_readme_links_every_page():
    readme = prose(PAGES["README.md"])
    assert [page for page in PAGES if page != "README.md" and f"(docs/{page})" not in readme] == []


def test_the_api_page_has_every_public_name():
    assert set(re.findall(r"^::: sciverify\.(\w+)$", prose(PAGES["api.md"]), re.MULTILINE)) == set(sv.__all__)


def test_the_install_page_has_every_extra():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert [extra for extra in extras if f"`{extra}`" not in prose(PAGES["install.md"])] == []
