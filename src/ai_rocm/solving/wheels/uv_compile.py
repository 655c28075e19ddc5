"""Running uv's resolver for another platform's Python."""

from __future__ import annotations

import hashlib
import os
import re
import sys
import threading
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import tomli_w

from ai_rocm import toml
from ai_rocm.errors import AiRocmError
from ai_rocm.files import patiently, write_atomic
from ai_rocm.locks.interpreter import MACOS, Interpreter
from ai_rocm.processes import Completed, run_uv, uv_environment
from ai_rocm.solving.wheels.indexes import Indexes
from ai_rocm.solving.wheels.small_wheels import small_wheel

# The rest of uv's variables would change the result; these only say how to reach the index.
_KEPT_VARIABLES = ("UV_HTTP_", "UV_SYSTEM_CERTS", "UV_NATIVE_TLS", "UV_CONCURRENT_")
# Solves run side by side and share these wheels. On Windows, a file cannot be read while it is replaced.
_WRITING = threading.Lock()


class Pick(NamedTuple):
    version: str
    filename: str
    url: str
    sha256: str | None
    size: int | None


def _environment(indexes: Indexes) -> dict[str, str]:
    env = uv_environment(os.environ)
    env |= {name: value for name, value in os.environ.items() if name.startswith(_KEPT_VARIABLES)}
    # In variables, so that credentials are on no command line. uv asks the default index last.
    if urls := indexes.in_order:
        env["UV_DEFAULT_INDEX"] = urls[-1]
    if urls[:-1]:
        env["UV_INDEX"] = " ".join(urls[:-1])
    env["MACOSX_DEPLOYMENT_TARGET"] = "{}.{}".format(*MACOS)
    env.setdefault("UV_SYSTEM_CERTS", "1")
    # uv reads none of pip's configuration.
    pip = indexes.sources.pip
    if pip.authority:
        env.setdefault("SSL_CERT_FILE", os.path.expanduser(pip.authority))
    if pip.proxy:
        env |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), pip.proxy)
    return env


def _reasons(done: Completed) -> list[str]:
    """uv's words without its labels and its headline, which would read as a second error under ours."""
    lines = (re.sub(r"^\s*(error|cause): ", "", line) for line in done.last_lines(20))
    return [line for line in lines if line != "No solution found when resolving dependencies"]


class Uv:
    """uv at work in a scratch folder, for one interpreter. `cache` outlives that folder."""

    def __init__(
        self, scratch: Path, cache: Path, interpreter: Interpreter, indexes: Indexes, *, sdists: bool
    ) -> None:
        self._scratch, self._cache = scratch, cache
        self._interpreter, self._indexes, self._sdists = interpreter, indexes, sdists
        self._settled: dict[str, str] = {}

    def settled(self, name: str, version: str, requires: Iterable[str]) -> str:
        """A requirement for a wheel of metadata alone, which tells uv what is settled already."""
        self._settled[name] = version
        filename, contents = small_wheel(name, version, (f"Requires-Dist: {text}" for text in requires), {})
        path = self._cache / "settled" / hashlib.sha256(contents).hexdigest()[:16] / filename
        with _WRITING:
            if not (path.is_file() and patiently(path.read_bytes) == contents):
                write_atomic(path, contents)
        return f"{name} @ {path.as_uri()}"

    def _sparing_torch(self) -> list[str]:
        """Options by which sources that ask for torch in order to be built get an empty one.

        Most only name it, and on Linux the index's torch comes with gigabytes of CUDA.
        """
        if not (self._sdists and "torch" in self._settled):
            return []
        empty = self.settled("torch", self._settled["torch"], ())
        (self._scratch / "builds.txt").write_text(empty, encoding="utf-8")
        return ["--build-constraints", "builds.txt"]

    def _options(self) -> list[str]:
        interpreter, indexes = self._interpreter, self._indexes
        options = ["--quiet", "--python", sys.executable, "--python-version", interpreter.python]
        options += ["--python-platform", interpreter.uv_platform, "--index-strategy", indexes.strategy]
        options += [f"--find-links={link}" for link in indexes.links]
        if not indexes.in_order:
            options.append("--no-index")
        if not self._sdists:
            options.append("--no-build")
        return options

    def compile(
        self,
        requirements: Iterable[str],
        lists: Mapping[str, Iterable[str]],
        preferred: Mapping[str, str],
        options: Iterable[str] = (),
    ) -> dict[str, Pick]:
        """`lists` holds the lines for each of uv's options that takes a file."""
        result = self._scratch / "pylock.toml"
        pins = [{"name": name, "version": version} for name, version in preferred.items()]
        result.write_text(tomli_w.dumps({"lock-version": "1.0", "created-by": "ai-rocm", "packages": pins}))
        arguments = ["pip", "compile", "-", "--output-file", result.name, *self._options(), *options]
        for option, lines in lists.items():
            if text := "\n".join(lines):
                (self._scratch / f"{option}.txt").write_text(text, encoding="utf-8")
                arguments += [f"--{option}", f"{option}.txt"]
        env, asked = _environment(self._indexes), "\n".join(requirements)
        attempt = partial(run_uv, cache=self._cache / "uv", env=env, cwd=self._scratch, input=asked)
        sparing = self._sparing_torch()
        done = attempt([*arguments, *sparing])
        needs_real_torch = re.search(r"(?s)Failed to (download and )?build.*torch", done.stderr)
        if done.status != 0 and sparing and needs_real_torch:
            done = attempt(arguments)
        if done.status != 0:
            raise self._failure(done)
        packages = toml.loads(result.read_text(encoding="utf-8")).get("packages", ())
        return {package["name"]: self._pick(package) for package in packages if "archive" not in package}

    def _failure(self, done: Completed) -> AiRocmError:
        platform = self._interpreter.platform
        if "No solution found" in done.stderr:
            message = f"No versions of these packages fit together on {platform}"
            hint = "Leave out one of the packages named above, or allow other versions of it."
        else:
            message = f"The packages for {platform} could not be chosen"
            hint = "Check the packages named above, and your connection to the server that has them."
        if unknown := re.search(r"(\S+) was not found in the package registry", done.stderr):
            message = f"No package named {unknown[1]} was found"
            hint = "Check its spelling. A package's name can differ from the name that you import."
        # uv says only that there is no such version.
        named = set(re.findall(r"([a-z0-9-]+)[<>=!~]", done.stderr)) & set(self._settled)
        fixed = [f"The lock fixes {name} at {self._settled[name]}." for name in sorted(named)]
        code = "unresolvable" if done.status == 1 else None
        return AiRocmError(message, evidence=_reasons(done) + fixed, hint=hint, code=code)

    def _pick(self, package: Mapping[str, Any]) -> Pick:
        files = list(package.get("wheels", ()))
        if self._sdists and "sdist" in package:
            files.append(package["sdist"])
        urls = {file.get("url") or (self._scratch / file["path"]).resolve().as_uri(): file for file in files}
        by_name = {unquote(urlsplit(url).path.rpartition("/")[2]): url for url in urls}
        sdist = next((filename for filename in by_name if not filename.endswith(".whl")), None)
        if (filename := self._interpreter.best_wheel(by_name) or sdist) is None:
            raise AiRocmError(
                f"{package['name']} {package['version']} has no wheel that fits {self._interpreter.platform}",
                evidence=list(by_name),
                hint="Ask for another version of it.",
                code="unresolvable",
            )
        url = by_name[filename]
        sha256 = urls[url].get("hashes", {}).get("sha256")
        return Pick(package["version"], filename, url, sha256, urls[url].get("size"))
