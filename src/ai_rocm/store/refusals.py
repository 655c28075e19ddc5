"""Why a file is not accepted, and what the user can do about it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ai_rocm.errors import AiRocmError
from ai_rocm.locks.model import Package
from ai_rocm.progress import counted, human_size
from ai_rocm.redact import mask
from ai_rocm.store.cache import Digest

_ROCM_IN_VERSION = re.compile(r"\+.*rocm(\d+\.\d+\.\d+)")
_DEVICE_WHEEL = re.compile(r"(?:rocm-sdk|amd-torchvision)-device-(gfx\w+)")

# Gets a package, with the hash that it would be sealed with, and its file. True if it has unpacked it.
TryUnpacking = Callable[[Package, Path], bool]


class WrongFile(AiRocmError):
    """It arrived whole, but is not the file that the lock means."""


def relock_steps(rocm: str | None, targets: Iterable[str]) -> str:
    gfx = " ".join(f"--gfx {target}" for target in targets) or "--gfx TARGET"
    command = f"ai-rocm lock --discover --rocm {rocm or 'VERSION'} {gfx} -o relocked.json"
    return f"run `{command}`, then `ai-rocm install --lock relocked.json`."


def rocm_release(packages: Sequence[Package]) -> str | None:
    """The release that these files belong to."""
    for package in packages:
        if package.source == "amd" and package.name in ("rocm", "rocm-sdk-core"):
            return package.version
    versions = (_ROCM_IN_VERSION.search(package.version) for package in packages)
    return next((match[1] for match in versions if match), None)


def relock_hint(packages: Sequence[Package]) -> str:
    targets = sorted({match[1] for package in packages if (match := _DEVICE_WHEEL.fullmatch(package.name))})
    return relock_steps(rocm_release(packages), targets)


def _web_page(path: Path) -> list[str]:
    with path.open("rb") as file:
        start = file.read(512).lstrip().lower()
    looks_like = start.startswith((b"<", b"\xef\xbb\xbf<"))
    return ["What arrived is a web page, such as a proxy's or a hotel network's."] if looks_like else []


def check(
    path: Path,
    digest: Digest,
    package: Package,
    place: str,
    companions: Sequence[Package],
    try_unpacking: TryUnpacking | None = None,
) -> None:
    """Raises unless the file at `path`, which came from `place`, is the package."""
    if package.sha256 is None:
        from ai_rocm.store.archives import flaw

        def unpacks() -> bool:
            received = package._replace(sha256=digest.sha256, size=digest.size)
            return try_unpacking is not None and try_unpacking(received, path)

        if problem := flaw(path, package, unpacks):
            raise WrongFile(
                f"{package.filename} is not a sound package, and was not installed",
                evidence=[mask(f"from {place}"), problem, *_web_page(path)],
                hint="Check that no proxy, mirror or sign-in page stands in the way, then try again.",
            )
    elif digest.sha256 != package.sha256:
        hint = "Check that no proxy or mirror changes the file, then try again."
        if package.source == "amd":
            hint += f" If AMD really replaced it, {relock_hint(companions)}"
        elif package.origin.sealed:
            hint += f" To trust a new file, run `ai-rocm cache unseal {package.filename}`."
        vouched = package.origin.in_words() or ("the channel" if package.manager == "conda" else "the lock")
        raise WrongFile(
            f"{package.filename} does not match its hash, and was not installed",
            evidence=[
                f"expected {package.sha256}",
                f"received {digest.sha256}",
                f"source of the expected hash: {vouched}",
                mask(f"{digest.size} bytes came from {place}"),
                *_web_page(path),
            ],
            hint=hint,
        )


def not_cached(packages: Sequence[Package]) -> AiRocmError:
    def line(package: Package) -> str:
        size = f" ({human_size(package.size)})" if package.size else ""
        return package.filename + size + ("" if package.sha256 else ", which has no recorded hash")

    return AiRocmError(
        f"The cache lacks {counted(len(packages), 'file')}, and --offline forbids downloading",
        evidence=sorted(map(line, packages)),
        hint="Run it once without --offline, or make a bundle with `ai-rocm bundle` on a machine that has a "
        "network. --find-links takes files whose hash is recorded.",
    )
