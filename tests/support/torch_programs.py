"""Running the programs in runtime_programs/ on a real torch."""

import asyncio
import os
import sys
from pathlib import Path

from filelock import FileLock

from ai_rocm.layout import python_in
from ai_rocm.processes import uv_path
from support.paths import CHECKOUT, DEV_CACHE
from support.results import run

SMALL_MODEL = "distilbert/distilgpt2"
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VARIABLES = {"PYTHONPATH": str(CHECKOUT / "src"), "HF_HOME": str(DEV_CACHE / "huggingface")}


def run_program(prefix, name, *arguments):
    """The JSON document that the program prints."""
    program = Path(__file__).with_name("runtime_programs") / f"{name}.py"
    env = {**os.environ, **VARIABLES, "OMP_NUM_THREADS": "1"}
    return run(python_in(prefix), program, *arguments, env=env).ok().json


def directml_versions_environment():
    """The torch and transformers of DirectML's lock, built for the CPU. Made once, and kept between runs."""
    import rattler

    conda = [
        "python 3.12.*",
        "pytorch ==2.4.1 cpu_generic*",
        *(["libblas * *openblas"] * (sys.platform == "linux")),
    ]
    wheels = ["transformers==4.57.6"]
    prefix = DEV_CACHE / "environments" / "torch-2.4.1"
    stamp = prefix / "specs.txt"

    async def install():
        records = await rattler.solve(
            ["conda-forge"], conda, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, cache_dir=DEV_CACHE / "pkgs", show_progress=False)

    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix / "making.lock"):
        if not stamp.exists() or stamp.read_text() != repr(conda + wheels):
            asyncio.run(install())
            options = ["--python", python_in(prefix), "--no-cache", "--compile-bytecode", "--system-certs"]
            run(uv_path(), "pip", "install", *options, *wheels).ok()
            stamp.write_text(repr(conda + wheels))
    return prefix
