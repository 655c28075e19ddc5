import json
import subprocess
from typing import NamedTuple


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)

    def ok(self):
        assert self.status == 0, self.text
        return self


def run(*command, timeout=600, **options):
    """Run a real program with no terminal."""
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    done = subprocess.run(
        [str(part) for part in command],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
        **options,
    )
    return Result(done.returncode, done.stdout, done.stderr)
