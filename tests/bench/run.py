"""Runs the benchmarks: `run.py [NAME]...` runs bench_NAME.py, or all of them. Needs a GPU."""

import contextlib
import importlib
import json
import os
import sys
import traceback
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[1:1] = [str(HERE.parent / "support"), str(HERE.parents[1] / "client/python")]


def main(names):
    import harness
    from instruments import Bench

    available = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    if unknown := set(names) - set(available):
        sys.exit(f"no benchmark is called {', '.join(unknown)}; there are {', '.join(available)}")
    failed = []
    with contextlib.closing(Bench()) as bench:
        device = bench.daemon.status()["device"]
        print(f"device: {device}", flush=True)
        for name in names or available:
            print(f"\n{name}", flush=True)
            bench.family = name
            try:
                importlib.import_module(f"bench_{name}").run(bench)
            except Exception:
                traceback.print_exc()
                failed.append(name)
        results = Path(os.environ.get("GPUIMG_BENCH_JSON", harness.BUILD / "bench.json"))
        results.write_text(json.dumps({"device": device, "rows": bench.rows}, indent=1))
    missed = sum(row["met"] is False for row in bench.rows)
    print(f"\n{len(bench.rows)} measures, {missed} short of their targets; saved in {results}")
    return f"these benchmarks failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
