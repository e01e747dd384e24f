"""The time to read each 10-K, and one whose body is repeated ten times.

python -m benchmarks.reading DATA/financial
"""

import gzip
import json
import re
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.pipeline import read


def timed(path: Path) -> float:
    started = time.monotonic()
    read("financial", path)
    return round(time.monotonic() - started, 2)


if __name__ == "__main__":
    filings = sorted(Path(sys.argv[1]).glob("*.gz"))
    timed(filings[0])
    for filing in filings:
        content = gzip.decompress(filing.read_bytes())
        result = {"filing": filing.name, "mb": round(len(content) / 1e6, 1), "seconds": timed(filing)}
        if body := re.search(rb"(?is)<body[^>]*>(.*)</body>", content):
            with TemporaryDirectory() as folder:
                Path(folder, "large.html").write_bytes(content[: body.end(1)] + body[1] * 9 + content[body.end(1) :])
                result["ten times"] = timed(Path(folder, "large.html"))
        print(json.dumps(result), flush=True)
