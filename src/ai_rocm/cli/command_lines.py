"""Making the commands in our messages work when they are typed in the user's own window.

Messages are written as if `ai-rocm` were on PATH and there were one environment. Neither need be so.
"""

from __future__ import annotations

import os
import re
import sys
from functools import cached_property
from pathlib import Path

from ai_rocm.errors import AiRocmError

# bootstrap.py, bootstrap.cmd and bootstrap.sh name themselves here.
STARTED_BY = "_AI_ROCM_STARTED_BY"
_QUOTED_COMMAND = re.compile(r"`((?:ai-rocm|python bootstrap\.py)(?: [^`]*)?)`")
_ABOUT_AN_ENVIRONMENT = re.compile(
    r"(install|repair|rollback|remove|doctor|verify|tune|info|demo|run|shell|env|config|guard|add|drop"
    r"|cache clear --miopen)( |$)"
)
_CHOOSES_ANEW = re.compile(r"install --(redetect|with|gfx|backend|rocm)\b")
_NAMES_ONE = re.compile(r" (--name|--prefix|-n|-p|--global|--help)\b")


def _naming(arguments: str, option: str) -> str:
    """At the end, but before a program's own arguments, and before an option that may lack its value."""
    found = re.search(r" --( |$)| --[\w-]+$", arguments)
    end = found.start() if found else len(arguments)
    return f"{arguments[:end]} {option}{arguments[end:]}"


class CommandLines:
    """Each answer is found only once a message needs it, since most runs print no command."""

    def __init__(self) -> None:
        # What the command at work is about, as --name or --prefix gave it.
        self.name: str | None = None
        self.prefix: Path | None = None
        self.is_for_app = False  # where that is known before the environment exists
        self.prompt_follows = False  # whether we will open a prompt inside that environment

    def about(self, args: object) -> None:
        """Takes the parsed arguments of any command."""
        self.name, self.prefix = getattr(args, "name", None), getattr(args, "prefix", None)

    @cached_property
    def _shell(self) -> str:
        from ai_rocm.cli.shells import detect_shell

        return detect_shell().kind

    def _started_as(self) -> str | None:
        from ai_rocm.cli.shells import program, quote

        script = os.environ.get(STARTED_BY, "").split("\n")
        if not script[0]:
            return None
        return " ".join(
            [program(Path(script[0]), self._shell), *(quote(Path(part), self._shell) for part in script[1:])]
        )

    def _program(self) -> str:
        import shutil

        from ai_rocm.cli.shells import program
        from ai_rocm.prefix.launcher import command_path

        if shutil.which("ai-rocm"):
            return "ai-rocm"
        if command_path().is_file():
            return program(command_path(), self._shell)
        if started := self._started_as():
            return started
        # Installed as a package, in a folder that is not on PATH.
        script = Path(sys.argv[0])
        return program(script.absolute(), self._shell) if script.stem == "ai-rocm" else "ai-rocm"

    def _environment_option(self, arguments: str) -> str | None:
        if not (self.name or self.prefix) or not _ABOUT_AN_ENVIRONMENT.match(arguments):
            return None
        if _NAMES_ONE.search(arguments.partition(" -- ")[0]):
            return None
        from ai_rocm.cli.shells import quote
        from ai_rocm.environment.receipt import receipt_path
        from ai_rocm.environment.registry import DEFAULT_NAME
        from ai_rocm.projects.location import find_project

        # In a project's folder, a command that names none means the project's.
        may_go_unnamed = find_project() is None
        prefix = _found(self.name, self.prefix)
        if prefix is None:
            is_usual = may_go_unnamed and self.name == DEFAULT_NAME
            return None if is_usual else f"--name {quote(str(self.name), self._shell)}"
        # `install` would refuse someone else's environment: it is offered as a way to get one of ours.
        foreign = prefix.exists() and not receipt_path(prefix).exists()
        if (may_go_unnamed and prefix == _found()) or (foreign and arguments.startswith("install")):
            return None
        if prefix == _found(prefix.name):
            return f"--name {quote(prefix.name, self._shell)}"
        return f"--prefix {quote(prefix, self._shell)}"

    def _app_environment(self, arguments: str) -> str | None:
        """Its name, where `install` would refuse these arguments because it is an app's."""
        if (
            not (self.name or self.prefix)
            or not _CHOOSES_ANEW.match(arguments)
            or _NAMES_ONE.search(arguments)
        ):
            return None
        from ai_rocm.operations.request import app_in

        prefix = _found(self.name, self.prefix)
        if self.is_for_app or (prefix and app_in(prefix)):
            return prefix.name if prefix else self.name
        return None

    def typed(self, command: str) -> str:
        """Any other program's command stays as it is."""
        if command.startswith("python bootstrap.py"):
            return command.replace("python bootstrap.py", self._started_as() or "python bootstrap.py", 1)
        if not command.startswith("ai-rocm "):
            return command
        arguments = command.removeprefix("ai-rocm ")
        if name := self._app_environment(arguments):
            from ai_rocm.cli.shells import quote

            arguments = f"app install {quote(name, self._shell)}{arguments.removeprefix('install')}"
        elif option := self._environment_option(arguments):
            arguments = _naming(arguments, option)
        return f"{self._program()} {arguments}"

    def within(self, text: str) -> str:
        """For the commands that stand between backquotes."""
        return _QUOTED_COMMAND.sub(lambda found: f"`{self.typed(found[1])}`", text)


def _found(name: str | None = None, prefix: Path | None = None) -> Path | None:
    from ai_rocm.environment.registry import find_environment

    try:
        return find_environment(name, prefix)
    except (AiRocmError, OSError):  # We may be reporting that very error.
        return None
