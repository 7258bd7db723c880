"""Runs the named benchmarks, or all that take minutes rather than half an hour, each in a process of its own."""

import subprocess
import sys

USUAL = ("throughput", "latency", "detection", "looks", "replay", "formats", "otlp", "control", "gate", "panels")
USUAL += ("interfaces",)

failed = []
for name in sys.argv[1:] or USUAL:
    print(f"## {name}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
