"""The setup.py of the stand-in `rocm` sdist."""

import os
import runpy

from setuptools import setup

facts = runpy.run_path(os.path.join("src", "rocm_sdk", "_dist_info.py"))["FACTS"]
families, extras = facts["families"], facts["extras"]
family = os.environ.get("ROCM_SDK_TARGET_FAMILY", families[0])
if family not in families:
    raise ValueError(
        f"ROCM_SDK_TARGET_FAMILY={family} is not available; this release has {', '.join(families)}"
    )
if f"device-{family}" in extras:
    extras["device"] = extras[f"device-{family}"]

setup(
    name="rocm",
    version=facts["version"],
    package_dir={"": "src"},
    packages=["rocm_sdk"],
    entry_points={"console_scripts": ["rocm-sdk = rocm_sdk.__main__:main"]},
    install_requires=facts["requires"],
    extras_require=extras,
)
