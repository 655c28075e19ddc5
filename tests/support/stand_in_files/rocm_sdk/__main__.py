"""`rocm-sdk init`, `path --root` and `version`."""

import argparse
import importlib.util
import shutil
import sys
from pathlib import Path

from . import __version__


def unpack_devel():
    """Takes in the device files that are installed now, so it must run again after one is added."""
    spec = importlib.util.find_spec("rocm_sdk_devel")
    if spec is None:
        sys.exit("ERROR: rocm-sdk-devel is not installed")
    packed = Path(spec.origin).parent
    root = packed.with_name("_rocm_sdk_devel")
    shutil.copytree(packed / "_devel", root, dirs_exist_ok=True)
    for kernels in packed.parent.glob("_rocm_sdk_libraries*/.kpack"):
        shutil.copytree(kernels, root / ".kpack", dirs_exist_ok=True)
    return root


def main():
    parser = argparse.ArgumentParser("rocm-sdk")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("init").add_argument("--quiet", action="store_true")
    commands.add_parser("path").add_argument("--root", action="store_true", required=True)
    commands.add_parser("version")
    args = parser.parse_args()
    answer = __version__ if args.command == "version" else unpack_devel()
    if not getattr(args, "quiet", False):
        print(answer)


if __name__ == "__main__":
    main()
