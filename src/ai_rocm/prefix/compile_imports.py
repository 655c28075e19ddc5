"""A script: `compile_imports.py FOLDER MODULE` compiles what importing MODULE would load from FOLDER.

It runs none of that code, and only guesses which imports happen. Python compiles what it misses.
"""

from __future__ import annotations

import ast
import contextlib
import os
import py_compile
import re
import sys
from collections.abc import Iterator
from importlib.util import resolve_name

# Unindented blocks that are likely to run, unlike those of a function or for a type checker.
_BLOCK = re.compile(rb"\n(?:try|else|if (?![\w.]*TYPE_CHECKING|__name__).*):.*(?:\s*\n .*)*")
_IMPORT = re.compile(rb"\n((?:from [\w.]+ )?import (?:\([^)]*\)|.*))")


def _source_of(folder: str, module: str) -> str | None:
    stem = os.path.join(folder, *module.split("."))
    return next(filter(os.path.isfile, (os.path.join(stem, "__init__.py"), f"{stem}.py")), None)


def _imported_by(source: str, package: str) -> Iterator[str]:
    """Names that may be modules. Parsing the whole file would cost as much as compiling it."""
    with open(source, "rb") as file:
        text = b"\n" + file.read()
    unindented = b"".join(_BLOCK.findall(text)).replace(b"\n    ", b"\n")
    for statement in _IMPORT.findall(text + unindented):
        with contextlib.suppress(SyntaxError, ValueError, ImportError):
            node = ast.parse(statement).body[0]
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                origin = resolve_name("." * node.level + (node.module or ""), package)
                yield origin
                yield from (f"{origin}.{alias.name}" for alias in node.names)


def compile_imports(folder: str, first: str) -> None:
    waiting, seen = [first], {""}
    while waiting:
        if (module := waiting.pop()) in seen:
            continue
        seen.add(module)
        if source := _source_of(folder, module):
            # Fails once ai-rocm has been killed, so that nothing goes on writing into its cache.
            print(module, flush=True)
            py_compile.compile(
                source, dfile=module, quiet=2, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP
            )
            parent = module.rpartition(".")[0]
            is_package = os.path.basename(source) == "__init__.py"
            waiting += [parent, *_imported_by(source, module if is_package else parent)]


if __name__ == "__main__":
    compile_imports(*sys.argv[1:])
