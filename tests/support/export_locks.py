"""Small locks to export: the stand-in's wheels, over conda packages of the test's choice."""

import hashlib

from ai_rocm.locks.model import Lock, Package

CHANNEL_ALIAS = "https://conda.example.invalid"


def conda_package(name, version, *depends, subdir="linux-64", noarch=None):
    """An entry for a file whose content is its own name."""
    filename = f"{name}-{version}-h0_7.conda"
    return Package(
        "conda",
        name,
        version,
        filename,
        "conda",
        sha256=hashlib.sha256(filename.encode()).hexdigest(),
        md5=hashlib.md5(filename.encode()).hexdigest(),
        size=len(filename),
        depends=depends,
        channel="main-channel",
        subdir="noarch" if noarch else subdir,
        build="h0_7",
        build_number=7,
        noarch=noarch,
    )


def small_base(platform):
    return (
        conda_package("pip", "26.10", "python >=3.10", "setuptools", noarch="python"),
        conda_package("python", "3.12.1", "__glibc >=2.17", "zlib >=1.3,<2", "pip", subdir=platform),
        conda_package("setuptools", "80.1", "python >=3.10", "python", noarch="python"),
        conda_package("zlib", "1.30", subdir=platform),
    )


def rocm_lock(index, platform="linux-64", *, base=None, unhashed=()):
    wheels = tuple(
        Package(
            "pip",
            file.name,
            file.version,
            file.filename,
            "amd",
            *((None, None) if file.name in unhashed else (file.sha256, file.size)),
            url=file.amd_url,
            depends=file.requires,
        )
        for file in index.files_for(platform, ["gfx1100"])
    )
    return Lock(platform, "rocm", (*(base or small_base(platform)), *wheels), "10.0.0", ("gfx1100",))
