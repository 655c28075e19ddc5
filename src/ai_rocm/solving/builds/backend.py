"""A source folder's build backend, run in a Python environment of its own that holds only given wheels."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyproject_hooks

from ai_rocm.errors import AiRocmError
from ai_rocm.fields import Fields
from ai_rocm.layout import PYTHON_VERSION, WINDOWS
from ai_rocm.managers import current_manager
from ai_rocm.processes import run, run_uv, uv_environment
from ai_rocm.solving.git import version_variables, without_repository
from ai_rocm.toml import read_toml

# The earliest date that a zip can hold. With it, the same sources mostly give the same bytes.
_EPOCH = "315532800"
_LEGACY_BACKEND, _LEGACY_REQUIRES = "setuptools.build_meta:__legacy__", ("setuptools>=40.8.0",)
_WAYS_OUT = "a version that has a wheel, or leave it out (an app's rules can `drop` it)."
_HINT = f"It comes as source code, and may need a compiler, or torch, to build. Ask for {_WAYS_OUT}"
_TORCH_HINT = (
    "Its build imports torch and does not ask for it, as packages with GPU kernels of their own do. "
    f"Ask for {_WAYS_OUT}"
)
# Every common build system takes its compilers from these.
_COMPILERS = ("CC", "CXX", "FC", "RUSTC", "CARGO")


class BuildFailed(AiRocmError):
    """The sources were had, and gave no wheel that serves."""


def lacks_torch(output: Iterable[str]) -> bool:
    return any("No module named 'torch'" in line for line in output)


def builder_python() -> Path | None:
    """One of the environments' version, since compiled wheels fit only that. None if there is none."""
    if "{}.{}".format(*sys.version_info) == PYTHON_VERSION:
        return Path(sys.executable)
    return manager.python if (manager := current_manager()) else None


def project_file(source: Path) -> Fields:
    path = source / "pyproject.toml"
    document = read_toml(path, "project file") if path.is_file() else {}
    return Fields(document, f"{path} has a mistake", "Correct it in a text editor.")


def has_backend(source: Path) -> bool:
    return "build-system" in project_file(source) or (source / "setup.py").is_file()


class BuildBackend:
    """`what` names the source in errors."""

    def __init__(self, source: Path, what: str, scratch: Path, cache: Path, *, editable: bool) -> None:
        self._what, self._scratch, self._cache, self._editable = what, scratch, cache, editable
        self._provided: list[Path] | None = None
        self._failure, self._hint = f"Building a wheel of {what} failed", _HINT
        system = project_file(source).table("build-system")
        self.declared = system.texts("requires") if "requires" in system else _LEGACY_REQUIRES
        programs = scratch / "v" / ("Scripts" if WINDOWS else "bin")
        self._env = version_variables(source) | without_repository(uv_environment(os.environ))
        self._env["PATH"] = os.pathsep.join([str(programs), self._env.get("PATH", os.defpath)])
        self._env.setdefault("SOURCE_DATE_EPOCH", _EPOCH)
        self._env["PYTHONDONTWRITEBYTECODE"] = "1"
        self._env["PYTHONWARNINGS"] = "ignore"  # They are for its makers, and would be raised again here.
        self._hooks = pyproject_hooks.BuildBackendHookCaller(
            str(source),
            system.text("build-backend", _LEGACY_BACKEND),
            system.texts("backend-path"),
            self._run,
            str(programs / ("python.exe" if WINDOWS else "python")),
        )

    def _run(
        self, cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        done = run(cmd, env={**self._env, **(extra_environ or {})}, cwd=Path(cwd or self._scratch))
        if done.status != 0:
            lines = done.last_lines()
            hint = _TORCH_HINT if lacks_torch(lines) else self._hint
            raise BuildFailed(self._failure, evidence=lines, hint=hint)

    def forbid_compiling(self, platform: str) -> None:
        """What is compiled here would not serve there. Optional code is left out; the rest fails at once."""
        self._env |= dict.fromkeys(_COMPILERS, "false")
        self._hint = (
            f"Nothing is compiled for another platform. If it needs that, run this on a {platform} machine "
            f"with a compiler. Or ask for {_WAYS_OUT}"
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pyproject_hooks.BackendUnavailable, pyproject_hooks.HookMissing) as error:
            if lacks_torch(lines := getattr(error, "traceback", "").splitlines()[-1:]):
                raise BuildFailed(self._failure, evidence=lines, hint=_TORCH_HINT) from None
            raise AiRocmError(
                self._failure,
                evidence=[f"{type(error).__name__}: {error}"],
                hint="Check [build-system] in its pyproject.toml.",
            ) from None

    def _uv(self, *arguments: str | Path) -> None:
        done = run_uv(arguments, cache=self._cache, env=self._env, cwd=self._scratch)
        done.checked(f"Preparing to build {self._what}")

    def provide(self, wheels: Iterable[Path]) -> None:
        """Makes the environment hold these and nothing else."""
        if (wanted := sorted(wheels)) == self._provided:
            return
        self._uv("venv", "--clear", "--no-project", "--python", builder_python() or sys.executable, "v")
        if wanted:
            self._uv("pip", "install", "--no-index", "--no-deps", "--python", self._scratch / "v", *wanted)
        self._provided = wanted

    def further_requirements(self) -> list[str]:
        with self._explained():
            if self._editable:
                return list(self._hooks.get_requires_for_build_editable())
            return list(self._hooks.get_requires_for_build_wheel())

    def _output(self) -> Path:
        (self._scratch / "out").mkdir(exist_ok=True)
        return self._scratch / "out"

    def metadata(self) -> str:
        """Most backends give it without compiling anything."""
        with self._explained():
            folder = self._hooks.prepare_metadata_for_build_wheel(str(self._output()))
        return (self._output() / folder / "METADATA").read_text(encoding="utf-8", errors="replace")

    def wheel(self) -> Path:
        with self._explained():
            build = self._hooks.build_editable if self._editable else self._hooks.build_wheel
            return self._output() / build(str(self._output()))
