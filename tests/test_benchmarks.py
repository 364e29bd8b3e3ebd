import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_benchmark_still_imports():
    """They take too long to run here. Those in `peer` need Ultralytics' own environment."""
    modules = [f"benchmarks.{path.stem}" for path in sorted(ROOT.glob("benchmarks/*.py"))]
    assert "benchmarks.belt" in modules
    subprocess.run([sys.executable, "-c", f"import {', '.join(modules)}"], cwd=ROOT, check=True)
