"""Prints the figures for docs/performance.md. Linux on x86-64 only; wants an idle machine and 50 GB."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from benchmarks.activation import hook_cost
from benchmarks.bench import Bench
from benchmarks.cpu_torch import daily_use, empty_cache, first_ever, warm_cache
from benchmarks.projects import project_lock, project_run, project_scale
from benchmarks.real_wheels import changing_torch, real_wheels, slow_line, unhashed_wheels
from benchmarks.rocm_shaped import large_wheels
from benchmarks.since_first_release import since_first_release

ALL = {
    each.__name__: each
    for each in (
        empty_cache,
        warm_cache,
        real_wheels,
        unhashed_wheels,
        slow_line,
        changing_torch,
        large_wheels,
        daily_use,
        hook_cost,
        since_first_release,
        first_ever,
        project_lock,
        project_run,
        project_scale,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("--only", action="append", choices=ALL, help="run this one; repeatable")
    parser.add_argument("--rounds", type=int, default=3, help="each of empty_cache takes 11 GB of disk")
    parser.add_argument("--folder", type=Path, help="on the disk to measure (default: the temporary folder)")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error(f"--rounds must be 1 or more, not {args.rounds}")
    if args.folder:
        try:
            args.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            parser.error(f"cannot make the folder {args.folder}: {error.strerror}")
    print("| Work | Measured | Target | Met |\n|---|---|---|---|")
    for name in args.only or ALL:
        with tempfile.TemporaryDirectory(prefix="ai-rocm-bench-", dir=args.folder) as folder:
            bench = Bench(Path(folder).resolve(), args.rounds)
            bench.seconds(bench.ours("detect"))  # Gets our tools, as the peers are installed already.
            for row in ALL[name](bench):
                met = {None: "", True: "yes", False: "**no**"}[row.met]
                print(f"| {row.work} | {row.measured} | {row.target} | {met} |", flush=True)


main()
