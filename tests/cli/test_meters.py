import io

from rich.console import Console

from ai_rocm.cli.meters import Bars

HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


def bars_on(screen):
    console = Console(file=screen, force_terminal=True, legacy_windows=False, _environ={"TERM": "xterm"})
    return Bars(console, lambda style, line: console.print(line))


def test_nothing_is_drawn_for_work_that_needs_no_bar():
    with bars_on(screen := io.StringIO()) as bars:
        bars.transfer_started("small.whl", 10)
        bars.transferred("small.whl", 10)
        bars.transfer_finished("small.whl")
    assert screen.getvalue() == ""


def test_the_cursor_comes_back_after_both_kinds_of_bar_and_a_late_download_leaves_it():
    with bars_on(screen := io.StringIO()) as bars:
        bars.transfer_started("large.whl", None)
        bars.portion("Timing", 0.5)
    bars.transfer_started("late.whl", None)
    drawn = screen.getvalue()
    assert "large.whl" in drawn and "Timing" in drawn and "late.whl" not in drawn
    assert drawn.count(HIDE_CURSOR) == drawn.count(SHOW_CURSOR) == 2
