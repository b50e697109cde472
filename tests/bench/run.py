"""Runs the benchmarks: `run.py [NAME]...` runs bench_NAME.py, or all of them. Needs a GPU."""

import contextlib
import importlib
import os
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[1:1] = [str(HERE.parent / "support"), str(HERE.parents[1] / "client/python")]


def main(names):
    import harness
    from instruments import Bench

    available = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    if unknown := set(names) - set(available):
        sys.exit(f"no benchmark is called {', '.join(unknown)}; there are {', '.join(available)}")
    results = Path(os.environ.get("GPUIMG_BENCH_JSON", harness.BUILD / "bench.json"))
    with contextlib.closing(Bench(results=results)) as bench:
        print(f"device: {bench.device}", flush=True)
        for name in names or available:
            print(f"\n{name}", flush=True)
            bench.family, began = name, time.perf_counter()
            with bench.attempt("the remaining rows"):
                importlib.import_module(f"bench_{name}").run(bench)
            print(f"  ({time.perf_counter() - began:.1f} s)", flush=True)
    missed = sum(row["met"] is False for row in bench.rows)
    print(f"\n{len(bench.rows)} measures, {missed} short of their targets; saved in {results}")
    return "\n  ".join(["these failed:", *bench.failures]) if bench.failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
