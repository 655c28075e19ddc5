import os
import sys

import pytest

from ai_rocm.children import Child, ask, calling, ending
from ai_rocm.processes import NOT_STARTED
from ai_rocm.reports import MARK
from support.paths import CHECKOUT

PATIENCE = 60


def python(code):
    start = f"import os, sys, time; sys.path.insert(0, {str(CHECKOUT / 'src')!r})\n"
    return [sys.executable, "-c", f"{start}from ai_rocm.reports import report\n{code}"]


def test_each_report_comes_with_what_was_printed_before_it_and_the_last_reply_has_the_status():
    code = "os.write(1, b'half a line'); report({'a': 'é'}); os.write(2, b'\\xff'); report([]); sys.exit(3)"
    with Child(python(code)) as child:
        first, second, last = child.replies()
    assert first == ({"a": "é"}, "half a line", None)
    assert (second.value, len(second.printed), second.timed_out) == ([], 1, False)
    assert (last.value, ending(last.status)) == (None, "the process ended with status 3")


def test_a_hang_after_the_answer_costs_nothing():
    assert ask(python("report(1); time.sleep(3600)"), timeout=3600).value == 1


def test_after_a_timeout_the_child_can_still_answer(tmp_path):
    signal = tmp_path / "go"
    with Child(python(f"while not os.path.exists({str(signal)!r}): time.sleep(0.01)\nreport(2)")) as child:
        assert child.reply(0.05).timed_out
        signal.touch()
        assert child.reply(PATIENCE).value == 2


def test_a_child_that_closes_its_output_and_hangs_only_times_out():
    with Child(python("report(1); os.close(1); os.close(2); time.sleep(3600)")) as child:
        assert child.reply(PATIENCE).value == 1
        assert child.reply(0.1).timed_out


@pytest.mark.skipif(os.name == "nt", reason="forks")
def test_a_crash_is_seen_though_a_grandchild_holds_the_pipe():
    crash = "if grandchild := os.fork(): print(grandchild, flush=True); os.kill(os.getpid(), 9)"
    reply = ask(python(f"{crash}\ntime.sleep({2 * PATIENCE})"), timeout=PATIENCE)
    os.kill(int(reply.printed), 9)
    assert "signal 9" in ending(reply.status)


def test_a_folded_report_is_joined_and_a_garbled_one_is_passed_over():
    text = f'{MARK}{{oops\n{MARK}["Rad\r\neon"]\n'
    assert ask(python(f"os.write(1, {text.encode()})"), timeout=PATIENCE).value == ["Radeon"]


def test_a_program_that_cannot_start_says_why(tmp_path):
    reply = ask([tmp_path / "absent"], timeout=PATIENCE)
    assert reply.status == NOT_STARTED and "absent" in reply.last_lines()[0]


def test_our_module_is_called_from_this_package_whatever_lies_in_the_way(tmp_path, monkeypatch):
    (tmp_path / "ai_rocm.py").write_text("raise SystemExit('another copy')")
    (tmp_path / "here").mkdir()
    (tmp_path / "here/ctypes.py").write_text("raise SystemExit('the working folder')")
    monkeypatch.chdir(tmp_path / "here")
    command = calling(sys.executable, "ai_rocm.machine.hip_query", "no such library")
    assert ask(command, env={**os.environ, "PYTHONPATH": str(tmp_path)}, timeout=PATIENCE) == (None, "", 0)
