"""The compose file's services as plain processes: started in order, checked for health, and restarted."""

import os
import pwd
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from deploy.compose import Container, waves

PROGRAMS = ("initdb", "postgres", "pg_isready", "redis-server", "redis-cli", "curl")
INSTALL = "on Debian or Ubuntu: apt-get install postgresql redis-server curl"
_START_SECONDS = 1800
_STOP_SECONDS = 30


class ClusterError(Exception):
    pass


def search_path() -> str:
    """Debian keeps Postgres's programs off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: -float(path.parent.name))
    return os.pathsep.join([str(Path(sys.executable).parent), *map(str, debian[:1]), os.environ.get("PATH", "")])


def missing_programs() -> list[str]:
    return [program for program in PROGRAMS if not shutil.which(program, path=search_path())]


class Cluster:
    def __init__(
        self,
        folder: Path,
        variables: Mapping[str, str],
        profile: str = "",
        keep_ports: bool = False,
        only: Collection[str] | None = None,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        """`variables` fill the compose file in. `settings` are added to every container's environment."""
        self.folder = folder.resolve()
        every = waves(self.folder, variables, profile, keep_ports)
        self._waves = [[c for c in wave if only is None or c.service in only] for wave in every]
        self.containers = {container.name: container for wave in self._waves for container in wave}
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        outside = {name: value for name, value in os.environ.items() if not name.startswith("BACKTRAIL_")}
        self._environment = outside | {"PATH": search_path()} | dict(settings or {})
        self._stopping = threading.Event()
        self._keeper = threading.Thread(target=self._keep_running, daemon=True)

    def __enter__(self) -> Self:
        if missing := missing_programs():
            raise ClusterError(f"not installed: {', '.join(missing)}; {INSTALL}")
        # Others may pass through, since Postgres may run as one of them, but no folder in it is open to them.
        self.folder.mkdir(parents=True, exist_ok=True)
        self.folder.chmod(0o711)
        for volume in ("home", "logs", "postgres", "redis"):
            (self.folder / volume).mkdir(mode=0o700, exist_ok=True)
        try:
            for wave in self._waves:
                for container in wave:
                    self._start(container)
                for container in wave:
                    self.wait_until_ready(container.name)
        except BaseException:
            self.__exit__()
            raise
        self._keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        if self._keeper.is_alive():
            self._keeper.join()
        for wave in reversed(self._waves):
            running = [self.processes[container.name] for container in wave if container.name in self.processes]
            for process in running:
                # To Postgres, SIGTERM means waiting for every client to leave.
                process.send_signal(signal.SIGINT)
            for process in running:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_STOP_SECONDS)
                process.kill()
                process.wait()

    def url(self, name: str) -> str:
        return f"http://127.0.0.1:{self.containers[name].port}"

    def secret(self, name: str) -> str:
        return (self.folder / "secrets" / name).read_text()

    def log(self, name: str) -> Path:
        return self.folder / "logs" / f"{name}.log"

    def wait_until_ready(self, name: str) -> None:
        container, give_up = self.containers[name], time.monotonic() + _START_SECONDS
        while time.monotonic() < give_up:
            status = self.processes[name].poll()
            if status == 0 and not container.restarts:
                return
            if status is not None and not self._keeper.is_alive():
                break
            check = container.health_check
            if check and subprocess.run(check, env=self._environment, capture_output=True).returncode == 0:
                return
            time.sleep(0.2)
        raise ClusterError(f"{name} did not start; {self.log(name)} ends:\n{self.log(name).read_text()[-1000:]}")

    def _start(self, container: Container) -> None:
        options: dict[str, Any] = {"env": self._environment | container.environment, "cwd": self.folder}
        command = container.command
        if container.service == "postgres":
            options |= self._prepare_postgres(container.environment)
            command = [*command, "-k", ""]
        with self.log(container.name).open("ab") as log:
            self.processes[container.name] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **options
            )

    def _prepare_postgres(self, settings: Mapping[str, str]) -> dict[str, Any]:
        """What the image's entry point does on a first start. Returns who runs it, since it will not run as root."""
        data, owner = Path(settings["PGDATA"]), {}
        if os.geteuid() == 0:
            user = next((entry for entry in pwd.getpwall() if entry.pw_name == "postgres"), pwd.getpwnam("nobody"))
            owner = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            os.chown(data, user.pw_uid, user.pw_gid)
            if closed := [folder for folder in data.parents if not folder.stat().st_mode & 0o001]:
                raise ClusterError(f"Postgres does not run as root, and cannot enter {closed[0]}; choose a --folder")
        if (data / "PG_VERSION").exists():
            return owner
        password = Path(settings["POSTGRES_PASSWORD_FILE"]).read_text().strip()
        statements = (
            f"ALTER USER {settings['POSTGRES_USER']} PASSWORD '{password}'\nCREATE DATABASE {settings['POSTGRES_DB']}\n"
        )
        initdb = ["initdb", "-U", settings["POSTGRES_USER"], "-E", "UTF8", "--no-locale", "--no-sync"]
        options: dict[str, Any] = {"env": self._environment | dict(settings), "cwd": data, **owner}
        for command, text in ((initdb, ""), (["postgres", "--single", "postgres"], statements)):
            done = subprocess.run(command, input=text, capture_output=True, text=True, **options)
            if done.returncode:
                raise ClusterError(f"{command[0]} failed: {done.stderr.strip()}")
        (data / "pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256\n")
        return owner

    def _keep_running(self) -> None:
        while not self._stopping.wait(1):
            for name, container in self.containers.items():
                if container.restarts and self.processes[name].poll() is not None:
                    self._start(container)
