"""`run` sees a program's errors, and the program cannot tell."""

import os
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ai_rocm.environment.receipt import amend_receipt
from ai_rocm.running.error_output import added_rows
from support.hooked import add_python, rocm_prefix
from support.keyboard import Keyboard
from support.paths import CHECKOUT
from support.results import run

posix = pytest.mark.skipif(os.name == "nt", reason="Windows' console is tested with an install")
FAIL = "raise RuntimeError('HIP error: invalid device function')"
DIAGNOSED = "ai-rocm knows this error"


@pytest.fixture
def running(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT / "src"))
    prefix, python = rocm_prefix(tmp_path / "env"), sys.executable
    if os.name != "nt":
        add_python(prefix)
        python = "python"
    return lambda code: [sys.executable, "-m", "ai_rocm", "run", "-p", prefix, "--", python, "-uc", code]


def test_a_failure_is_explained_after_all_of_its_own_output(running):
    failed = run(*running(f"import sys; print('out'); sys.stderr.write('x' * 999_999 + '!'); {FAIL}"))
    assert (failed.status, failed.stdout) == (1, "out\n")
    assert failed.stderr.startswith("x" * 999_999 + "!Traceback")
    assert failed.stderr.index("RuntimeError") < failed.stderr.index(DIAGNOSED)


def test_an_error_that_the_program_got_over_is_not_explained(running):
    code = "import sys; sys.stderr.write('HIP error: invalid device function')"
    assert run(*running(code)).ok().stderr == "HIP error: invalid device function"


@posix
def test_on_a_terminal_it_has_the_terminal_its_width_its_colours_and_ctrl_c(running):
    code = (
        "import os, sys, time\n"
        "print('\\x1b[31mred', os.isatty(0), os.isatty(1), os.get_terminal_size(2)[0], file=sys.stderr)\n"
        f"try: print('waiting', file=sys.stderr); time.sleep(600)\nexcept KeyboardInterrupt: {FAIL}"
    )
    with Keyboard(running(code), columns=123) as window:
        assert window.wait_for("waiting").type("\x03").wait_for(DIAGNOSED).finish() == 1
    assert b"\x1b[31mred True True 123" in window.raw
    assert b"\r\r\n" not in window.raw


@posix
def test_we_end_by_the_signal_that_ended_it(running):
    assert run(*running("import os; os.kill(os.getpid(), 15)")).status == -signal.SIGTERM


@posix
def test_two_streams_into_one_file_keep_their_order(running):
    code = "import os\nfor n in range(2000): os.write(1 + n % 2, b'%d ' % n)"
    done = subprocess.run(running(code), stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert list(map(int, done.stdout.split())) == list(range(2000))


@posix
def test_what_it_leaves_running_neither_holds_us_nor_loses_its_output(running):
    code = "import subprocess; subprocess.Popen(['sh', '-c', 'read line; echo $line >&2'])"
    with subprocess.Popen(running(code), stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.wait(120) == 0
        assert process.communicate(b"later\n", 120)[1] == b"later\n"


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no way to tie a child")
def test_killing_us_ends_the_program(running):
    with subprocess.Popen(
        running("import time; print(); time.sleep(600)"), stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.kill()
        process.communicate(timeout=120)  # The pipe ends only with the last process that holds it.


@given(st.integers(0, 9), st.integers(0, 9), st.integers(1, 9))
def test_a_consoles_earlier_rows_are_left_out_however_far_it_has_scrolled(earlier, added, height):
    rows = [f"row {number}" for number in range(earlier + added)]
    assert added_rows(rows[:earlier][-height:], rows[-height:]) == rows[earlier:][-height:]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's mount namespaces")
def test_it_runs_in_a_read_only_environment_whose_hardware_has_changed(running, tmp_path):
    amend_receipt(tmp_path / "env", device_mask="1", fingerprint="of another machine")
    read_only = ("sh", "-ec", 'mount --bind -o ro "$0" "$0"; exec "$@"', tmp_path / "env")
    done = run("unshare", "--map-root-user", "--mount", *read_only, *running("print('ran')")).ok()
    assert (done.stdout, "has changed" in done.stderr) == ("ran\n", True)
