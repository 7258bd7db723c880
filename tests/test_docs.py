"""The README and the manual do what they say.

A page's `sh` blocks run in order, in a folder that starts empty, beside one `tygel serve --demo` that all pages share.
A block after the line `<!-- not run: why -->` is left out. Each `yaml` block is a whole policy.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import get_args
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from pydantic import TypeAdapter
from typer.main import get_command

from tests.support.demo import running_demo
from tests.support.server import ROOT, TYGEL, environment
from tygel.autonomy.decisions import Announced
from tygel.autonomy.trigger import Trigger
from tygel.cli.main import app
from tygel.policy.load import parse_policy
from tygel.policy.model import AnyRule, Policy

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOT_RUN = re.compile(r"\s*<!-- not run: \S.* -->\s*")
BLOCK_SECONDS = 240


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def blocks(page, *languages):
    """Each with the number of its opening line."""
    return [(t.map[0] + 1, t.content) for t in tokens_of(page) if t.type == "fence" and t.info.strip() in languages]


def runnable(page):
    lines = page.read_text().splitlines()
    return [(line, script) for line, script in blocks(page, "sh") if not NOT_RUN.fullmatch(lines[line - 2])]


def each(pages):
    return pytest.mark.parametrize("page", list(pages), ids=lambda page: page.name)


@pytest.fixture(scope="module")
def shell_environment(tmp_path_factory):
    programs = tmp_path_factory.mktemp("bin")
    (programs / "tygel").write_text(f'#!/bin/sh\nexec {shlex.join(TYGEL)} "$@"\n')
    (programs / "tygel").chmod(0o755)
    path = os.pathsep.join([str(programs), str(Path(sys.executable).parent), os.environ["PATH"]])
    with running_demo(tmp_path_factory.mktemp("demo")) as demo:
        yield environment(PATH=path, TYGEL_URL=demo.url, TYGEL_DATA=str(demo.data))


def run_block(script, folder, env, log):
    """Whatever the block leaves running ends with it."""
    with log.open("wb") as stream:
        shell = subprocess.Popen(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            start_new_session=True,
        )
    try:
        return shell.wait(BLOCK_SECONDS)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()


@each(filter(runnable, PAGES))
@pytest.mark.timeout(900)
def test_shell_blocks_run(page, shell_environment, tmp_path):
    folder, log = tmp_path / "work", tmp_path / "output"
    folder.mkdir()
    failures = [
        f"{page.name}:{line} exited with {status}:\n{script}\n{log.read_text(errors='replace')[-1500:]}"
        for line, script in runnable(page)
        if (status := run_block(script, folder, shell_environment, log))
    ]
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)


@each(page for page in PAGES if blocks(page, "yaml"))
def test_yaml_blocks_are_policies(page):
    for line, text in blocks(page, "yaml"):
        # The blank lines make an error name the page's own line.
        parse_policy("\n" * line + text, page.name)


def anchors_of(page):
    tokens = tokens_of(page)
    titles = (tokens[n + 1].children for n, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", "".join(t.content for t in title).lower()).replace(" ", "-") for title in titles}


def leads_somewhere(page, link):
    address = urlsplit(link)
    if address.scheme:
        return True
    target = (page.parent / unquote(address.path)).resolve() if address.path else page
    if not target.exists() or not target.is_relative_to(ROOT.resolve()):
        return False
    return not address.fragment or target.suffix != ".md" or unquote(address.fragment) in anchors_of(target)


@each(PAGES)
def test_relative_links_resolve(page):
    inline = [child for token in tokens_of(page) for child in token.children or ()]
    links = [link for child in inline if (link := child.attrs.get("href") or child.attrs.get("src"))]
    assert [link for link in links if not leads_somewhere(page, link)] == []


def commands_in(group, words=("tygel",)):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_in(command, (*words, name))
        else:
            yield " ".join((*words, name)), command


COMMANDS = dict(commands_in(get_command(app)))


def test_every_command_is_in_the_manual():
    text = (ROOT / "docs/commands.md").read_text()
    assert [name for name in COMMANDS if f"`{name}" not in text] == []


def test_every_key_kind_and_hook_type_is_on_the_policy_page():
    text = (ROOT / "docs/policy.md").read_text()
    hook_types = [decision.model_fields["type"].default for decision in get_args(Announced)]
    kinds = TypeAdapter(AnyRule).json_schema()["discriminator"]["mapping"]
    names = [*Policy.model_fields, *kinds, *Trigger.model_fields, *hook_types]
    assert [name for name in names if f"`{name}`" not in text] == []


@each(PAGES)
def test_every_option_that_is_shown_exists_even_where_it_is_not_run(page):
    spans = [c.content for token in tokens_of(page) for c in token.children or () if c.type == "code_inline"]
    code = "\n".join([*spans, *(script for _, script in blocks(page, "sh"))]).replace("\\\n", " ")
    unknown = []
    for name, command in COMMANDS.items():
        known = {"--help", *(flag for option in command.params for flag in (*option.opts, *option.secondary_opts))}
        for arguments in re.findall(rf"\b{name}( [^\n|;&#)]*)", code):
            unknown += [f"{name} {flag}" for flag in re.findall(r"[ \[](--[\w-]+)", arguments) if flag not in known]
    assert unknown == []
