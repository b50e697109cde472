"""Lets every test import the package and the suite's helpers. pytest 6 has no `pythonpath`."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "client/python"), str(ROOT / "tests/support")]
