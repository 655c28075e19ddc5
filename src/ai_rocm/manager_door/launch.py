"""Starting ai-rocm in the manager's Python. Here this package stands alone, so its imports are relative."""

import gc
import os
import sys

from . import (
    BOOTSTRAP,
    DAMAGED,
    FLAGS,
    LAUNCH,
    REMEDY,
    command_for,
    copies,
    mend,
    python_of,
    read_pointer,
    run_instead,
    tools_of,
)

_INTERRUPTED = 130


def _failure(*evidence: str) -> str:
    return "\n  ".join([DAMAGED, *evidence[:5]]) + f"\n{REMEDY}"


def start(name: str, mended: bool) -> None:
    """`mended` says that this is the second try."""
    copy, loaded = os.path.join(os.path.dirname(sys.prefix), name), set(sys.modules)

    def try_again_if_damaged() -> None:
        if not mended and mend(copy, thorough=True)[0]:
            for module in sys.modules.keys() - loaded:  # Windows needs a sound `subprocess` for this.
                del sys.modules[module]
            sys.exit(run_instead([*command_for(copy, mended=True), *sys.argv[1:]]))

    # Imports make many objects and no garbage. Looking for some, now and at exit, is a tenth of a short run.
    gc.set_threshold(100_000)
    try:
        import site

        sys.path += [copy, *site.getsitepackages()]
        from ai_rocm.cli.main import main as run

        status = run(on_fault=try_again_if_damaged)
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except Exception as error:
        try_again_if_damaged()
        sys.exit(_failure(f"{type(error).__name__}: {error}"))
    gc.freeze()
    sys.exit(status)


def main() -> None:
    """What every launcher runs."""
    folder = os.path.dirname(sys.prefix)
    pointer = read_pointer(folder)
    copy = os.path.join(folder, pointer["copy"]) if pointer else next(iter(copies(folder)), None)
    if copy is None:
        sys.exit(_failure(f"{folder} holds no whole copy"))
    if os.path.basename(tools_of(copy)) != os.path.basename(sys.prefix):
        try:
            sys.exit(run_instead([python_of(tools_of(copy)), *FLAGS, "-c", LAUNCH, *sys.argv[1:]]))
        except OSError as error:
            sys.exit(_failure(f"{python_of(tools_of(copy))}: {error.strerror}"))
    if lost := mend(copy, thorough="repair" in sys.argv)[1]:
        # The command may well do without them.
        print(f"warning: {lost[0]} is damaged. Run {BOOTSTRAP} again, which restores it.", file=sys.stderr)
    start(os.path.basename(copy), False)
