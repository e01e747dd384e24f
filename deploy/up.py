"""`make up`: the cluster without Docker, until Ctrl-C. It listens on loopback only."""

import argparse
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from deploy.cluster import Cluster, ClusterError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".cluster"), help="for data, secrets and logs")
    external = "external" if os.environ.get("BACKTRAIL_LLM_BASE_URL") else "cpu"
    parser.add_argument("--profile", choices=("cpu", "vllm", "sglang", "external"), default=external)
    parser.add_argument("--free-ports", action="store_true", help="in place of the compose file's")
    arguments = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    print(f"Starting; logs are in {arguments.folder / 'logs'}", file=sys.stderr)
    cluster = Cluster(arguments.folder, os.environ, arguments.profile, keep_ports=not arguments.free_ports)
    try:
        with suppress(KeyboardInterrupt), cluster:
            for name in ("gateway", "tools", "teacher"):
                print(f"# {name}: {cluster.url(name)}/docs")
            print(f"export BACKTRAIL_URL={cluster.url('gateway')} BACKTRAIL_TEACHER_URL={cluster.url('teacher')}")
            print(f"export BACKTRAIL_API_KEY=$(cat '{cluster.folder / 'secrets/api_key'}')", flush=True)
            try:
                while True:
                    signal.pause()
            finally:
                # `make` passes on a signal that this process may already have had.
                for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                    signal.signal(number, signal.SIG_IGN)
    except ClusterError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
