"""A cluster's secrets, generated on its first start."""

import secrets
from pathlib import Path
from tempfile import NamedTemporaryFile

NAMES = ("api_key", "inference_key", "database_password", "redis_password")


def generate(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in NAMES:
        if not (folder / name).exists():
            _write(folder / name, secrets.token_hex(24))
    # In a file, since a command line is there for any process to read.
    _write(folder / "redis.conf", f"requirepass {(folder / 'redis_password').read_text().strip()}\n")


def _write(path: Path, text: str) -> None:
    with NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
    Path(file.name).replace(path)
