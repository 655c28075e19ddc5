"""Whether a driver is new enough. AMD's numbers differ by branch, so one minimum would be wrong there."""

from __future__ import annotations

import re

from ai_rocm.machine.tables import read_rows

# The CUDA of our lock, and its least driver: NVIDIA's "CUDA Compatibility", Minor Version Compatibility.
CUDA, CUDA_DRIVER = 13, 580
_OLDER_ARCHITECTURES = ("RDNA1", "RDNA2")
# The main branch left these behind at 32.0.22021; theirs has stayed at 32.0.21xxx.
_OLDER_BRANCH_ENDS = (32, 0, 22000)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"[0-9]{1,9}", version))


def nvidia_branch(driver: str) -> int | None:
    """535 for Linux's 535.183.01 and for Windows' 31.0.15.3598. None for others, such as a kernel's."""
    numbers = _numbers(driver)
    if numbers and numbers[0] >= 100:
        return numbers[0]
    if len(numbers) != 4 or numbers[1] != 0:
        return None
    # Windows' last five digits are NVIDIA's own version: 5.3598 is 535.98.
    return numbers[2] % 10 * 100 + numbers[3] // 100


def adrenalin_of(driver: str) -> str | None:
    return next((adrenalin for adrenalin, _, listed in read_rows("drivers.csv") if listed == driver), None)


def is_too_old(driver: str, architecture: str | None, adrenalin: str, main_driver: str | None) -> bool:
    """Whether `driver` is surely older than `adrenalin`, whose main branch is numbered `main_driver`."""
    have, wanted = _numbers(driver), _numbers(adrenalin)
    if len(have) != 4:
        return False
    older_branch = architecture in _OLDER_ARCHITECTURES and have < _OLDER_BRANCH_ENDS
    if main_driver and not older_branch:
        return have < _numbers(main_driver)
    branch = "rdna1-2" if older_branch else "main"
    known = [
        (_numbers(release), _numbers(listed))
        for release, its_branch, listed in read_rows("drivers.csv")
        if its_branch == branch
    ]
    # Past the table's end we cannot tell, and say nothing.
    return any(
        have < listed if release == wanted else have <= listed
        for release, listed in known
        if release <= wanted
    )
