"""Long lines in a terminal: readable, with whatever people copy still in one piece."""

import sys

import pytest

from ai_rocm.cli.wrapping import wrapped


@pytest.mark.parametrize(
    "whole",
    [
        "`ai-rocm install --with llm --name painter`",
        r"C:\Users\Ann Marie Lee\My Apps\ComfyUI\main.py",
        r"'\\server\the share\models'",
        "/home/ann/My Study/src/a-long-name.py",
        "https://example.org/a-long-name/of-a-file.whl",
    ],
)
def test_no_width_breaks_a_command_a_path_or_an_address(whole):
    text = f"Some words before {whole} and some words after it"
    for width in range(20, len(text)):
        lines = wrapped(text, width)
        assert " ".join(lines) == text and any(whole in line for line in lines)
        assert all(len(line) <= width or line == whole for line in lines)


def test_two_paths_may_part():
    assert wrapped("/home/ann/first or /home/ann/second", 20) == ["/home/ann/first or", "/home/ann/second"]


def test_a_line_hangs_under_its_own_indent_and_one_that_fits_keeps_its_columns():
    lines = wrapped("  cause: one two three four\n\n   ^~~~  ", 20, hanging=2)
    assert lines == ["  cause: one two", "    three four", "", "   ^~~~  "]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pty")
def test_steps_and_evidence_are_wrapped_like_all_other_text():
    from support.terminal import Terminal

    code = """
from ai_rocm.cli.output import Output
from ai_rocm.errors import AiRocmError
out, text = Output(), "word " * 13 + "`git pull --rebase` next"
with out.progress() as progress:
    progress.step(text)
out.error(AiRocmError("It failed", evidence=[text]))
"""
    with Terminal(sys.executable, "-c", code) as terminal:
        assert terminal.finish() == 0
    words, rest = " ".join(["word"] * 13), "`git pull --rebase` next"
    assert terminal.screen.splitlines() == [words, rest, "error: It failed", f"  {words}", f"    {rest}"]
