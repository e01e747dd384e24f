"""What the command prints. Results go to standard output, everything else to standard error."""

import re
import sys
from collections.abc import Sequence

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f]")
SHOWN_BAD_RECORDS = 20


def printable(text: object) -> str:
    """One line, with nothing in it that a terminal would act on."""
    return _CONTROLS.sub(" ", str(text))


def say(text: object) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def say_bad_records(records: Sequence[object], total: int) -> None:
    for record in records[:SHOWN_BAD_RECORDS]:
        say(f"skipped {record}")
    if total > SHOWN_BAD_RECORDS:
        say(f"skipped {total - SHOWN_BAD_RECORDS} more records")
