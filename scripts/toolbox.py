"""Install the real programs that the tests, benchmarks and linters use, from conda-forge.

They go to one folder in the user's cache, outside the checkout, and stay there between runs.
Run with no argument to install them; the folder is printed.
"""

from __future__ import annotations

import asyncio
import os
from pathlib import Path

from filelock import FileLock

EVERYWHERE = (
    "python 3.13.*",
    "conda",
    "micromamba",
    "powershell",
    "shellcheck",
    "actionlint",
    "rattler-build",
    "pixi",
)
UNIX_ONLY = ("zsh", "fish")


def dev_cache() -> Path:
    return Path(os.environ.get("AI_ROCM_DEV_CACHE") or Path.home() / ".cache" / "ai-rocm-dev")


async def _install(specs: tuple[str, ...], prefix: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, cache_dir=dev_cache() / "pkgs", show_progress=False)


def toolbox() -> Path:
    """The prefix that holds the programs, installed if need be."""
    specs = EVERYWHERE if os.name == "nt" else EVERYWHERE + UNIX_ONLY
    prefix = dev_cache() / "toolbox"
    stamp = prefix / "specs.txt"
    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(dev_cache() / "toolbox.lock"):
        if not stamp.exists() or stamp.read_text() != repr(specs):
            asyncio.run(_install(specs, prefix))
            stamp.write_text(repr(specs))
    return prefix


if __name__ == "__main__":
    print(toolbox())
