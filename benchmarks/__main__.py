"""Every timing in docs/methods/performance.md, in turn: python -m benchmarks [NAME...]."""

import subprocess
import sys

NAMES = (
    "pipeline",
    "steady",
    "subscriptions",
    "live",
    "interfaces",
    "formats",
    "context",
    "classify",
    "search",
    "followup",
    "sizing",
    "scale",
)

for name in sys.argv[1:] or NAMES:
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
