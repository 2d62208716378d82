import ast
import fcntl
import os
import pty
import re
import struct
import sys
import termios
from pathlib import Path

import pytest
import typer

import driftd as package
from driftd.cli.commands import app
from driftd.cli.output import screen
from driftd.report.layout import PIPE, Layout

COMMANDS = typer.main.get_command(app).commands


def test_the_list_of_commands_has_each_summary_whole(driftd):
    text = " ".join(driftd("--help").out.split())
    for name, command in COMMANDS.items():
        assert f"{name} {command.callback.__doc__.splitlines()[0]}" in text


@pytest.mark.parametrize("name", COMMANDS)
def test_help_names_no_python_type(driftd, name):
    assert re.findall(r"<(?:list|str|path|int)\b.*?>|\[\[|\{", driftd(name, "--help").out) == []


def test_no_message_cites_a_file_that_an_installed_copy_lacks():
    cited = re.compile(r"\b(docs|deploy|helm|scripts)/\w|\w\.md\b|README|example\.yaml|`make ")
    root = Path(package.__file__).parent
    texts = {path: path.read_text() for suffix in ("py", "html", "js") for path in root.rglob(f"*.{suffix}")}
    for path, text in texts.items():
        if path.suffix == ".py" and cited.search(text):
            nodes = list(ast.walk(ast.parse(text)))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            text = "\n".join(str(n.value) for n in nodes if isinstance(n, ast.Constant) and n not in docstrings)
        assert not cited.search(text), path


@pytest.mark.parametrize(("columns", "width"), [(200, 200), (10, 40), (0, 80)])
def test_a_terminal_gives_its_width_and_a_pipe_has_none(monkeypatch, columns, width):
    monkeypatch.setenv("COLUMNS", "30")
    assert screen() == PIPE
    leader, follower = pty.openpty()
    fcntl.ioctl(follower, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with os.fdopen(leader), os.fdopen(follower, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", terminal)
        assert screen() == Layout(width, is_terminal=True)
