"""What a uv project's pyproject.toml needs to get a lock's torch. The rest of the file stays as it is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from ai_rocm.environment.installed import normalize
from ai_rocm.errors import BadInput
from ai_rocm.locks.distributions import project_of
from ai_rocm.locks.families import is_tied_to_torch
from ai_rocm.locks.interpreter import MARKERS
from ai_rocm.locks.model import Lock, Package

# How a later export knows its own indexes, and by them its sources.
_INDEX_NAME = "ai-rocm-amd"
_NEW_PROJECT = '[project]\nname = "my-project"\nversion = "0.1.0"\nrequires-python = "=={}.*"\n'
_TARGET_VARIABLE = "ROCM_SDK_TARGET_FAMILY"


def comes_with_torch(package: Package) -> bool:
    return package.source == "amd" or is_tied_to_torch(package.name)


def _update(array: Any, goes: Callable[[Any], object], comes: Iterable[str]) -> None:
    wanted = list(comes)
    for position in reversed(range(len(array))):
        if array[position] not in wanted and goes(array[position]):
            del array[position]
    array.extend([item for item in wanted if item not in array])
    array.multiline(len(array) > 1)


def _is_our_source(source: object) -> bool:
    return isinstance(source, Mapping) and str(source.get("index")).startswith(_INDEX_NAME)


def _set_sources(uv: Any, wheels: list[Package], indexes: Mapping[str, str]) -> set[str]:
    """Returns the projects that an earlier export had given a source."""
    import tomlkit

    sources = uv.setdefault("sources", {})
    earlier = {name for name, source in sources.items() if _is_our_source(source)}
    if theirs := sorted({*map(normalize, sources.keys() - earlier)} & {wheel.name for wheel in wheels}):
        raise BadInput(
            f"The project has a source of its own for {', '.join(theirs)}, so it stays as it is",
            hint="Take that out of [tool.uv.sources], then export again.",
        )
    amds = [wheel for wheel in wheels if wheel.source == "amd"]
    for name in earlier - {wheel.name for wheel in amds}:
        del sources[name]
    listed = [index for index in uv.get("index", ()) if not str(index.get("name")).startswith(_INDEX_NAME)]
    names: dict[str, str] = {}
    for wheel in amds:
        url = indexes[wheel.filename]
        if url not in names:
            names[url] = _INDEX_NAME + (f"-{len(names) + 1}" if names else "")
            # Explicit, because AMD's index also has copies of common projects.
            listed.append({"name": names[url], "url": url, "explicit": True})
            if url.rstrip("/").endswith(urlsplit(wheel.url or "").path.rpartition("/")[0]):
                listed[-1]["format"] = "flat"
        sources[wheel.name] = tomlkit.inline_table().add("index", names[url])
    if listed != uv.get("index", []):
        uv["index"] = listed
    for key in ("sources", "index"):
        if key in uv and not uv[key]:
            del uv[key]
    return earlier


def _fill(document: Any, lock: Lock, indexes: Mapping[str, str]) -> None:
    import tomlkit

    project = document["project"]
    uv = document.setdefault("tool", tomlkit.table(is_super_table=True)).setdefault("uv", {})
    wheels = sorted(filter(comes_with_torch, lock.managed_by("pip")), key=lambda wheel: wheel.name)
    if all(str(marker).startswith(tuple(MARKERS.values())) for marker in uv.get("environments", ())):
        uv["environments"] = [f"{MARKERS[lock.platform]} and python_version == '{lock.python_version}'"]
    _update(
        uv.setdefault("constraint-dependencies", []),
        lambda text: "==" in text and is_tied_to_torch(project_of(text)),
        (f"{wheel.name}=={wheel.version}" for wheel in wheels),
    )
    # Unless told, the rocm sdist asks the hardware. Releases with no device wheels know no targets.
    if lock.gfx and any(wheel.name == f"rocm-sdk-device-{lock.gfx[0]}" for wheel in wheels):
        variables = uv.setdefault("extra-build-variables", {}).setdefault("rocm", tomlkit.inline_table())
        variables[_TARGET_VARIABLE] = lock.gfx[0]
    else:
        uv.get("extra-build-variables", {}).get("rocm", {}).pop(_TARGET_VARIABLE, None)
    # uv applies a source only to what the project itself depends on.
    direct = [
        wheel.name for wheel in wheels if wheel.source == "amd" or wheel.name.startswith(("torch", "triton"))
    ]
    stale = _set_sources(uv, wheels, indexes) - set(direct)
    dependencies = project.setdefault("dependencies", [])
    named = set(map(project_of, dependencies))
    _update(dependencies, lambda text: text in stale, (name for name in direct if name not in named))


def uv_project_text(lock: Lock, indexes: Mapping[str, str], present: str = "") -> str:
    """`indexes` has the index of each of AMD's files, by file name. `present` is the file so far."""
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    hint = "Correct it, or print the settings with `-o -` and put them in yourself."
    try:
        document: Any = tomlkit.parse(
            present if present.strip() else _NEW_PROJECT.format(lock.python_version)
        )
        if "project" not in document or "dependencies" in document["project"].get("dynamic", ()):
            raise BadInput("That file does not list a project's dependencies under [project]", hint=hint)
        _fill(document, lock, indexes)
    except (TOMLKitError, RecursionError) as error:
        raise BadInput("The project's file is not valid TOML", evidence=[str(error)], hint=hint) from None
    except (AttributeError, TypeError):
        raise BadInput(
            "The project's file has settings of a shape that uv does not take", hint=hint
        ) from None
    return tomlkit.dumps(document)
