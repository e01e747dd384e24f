"""A large batch on the cluster under every fault, with default leases. The model is scripted.

python -m benchmarks.faults ARTIFACTS CORPUS [COUNT]
"""

import json
import sys
import time
from pathlib import Path

from tests.support.faults import fault_run
from tests.support.pipeline import read_jsonl

if __name__ == "__main__":
    rows, count, started = read_jsonl(Path(sys.argv[1])), int([*sys.argv, 2000][3]), time.monotonic()
    result = fault_run(rows, Path(sys.argv[2]), count, lease_seconds=30, away_seconds=60, pause_seconds=3)
    print(json.dumps(result | {"seconds": round(time.monotonic() - started)}, indent=2))
