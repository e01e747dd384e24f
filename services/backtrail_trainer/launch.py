"""Running a plan in processes of its own, so that whatever ends them, something is left to say why."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import orjson

from backtrail.errors import BacktrailError, InputError
from backtrail.records.training import Checkpoint, Run
from backtrail_trainer.folder import RunFolder, read_record

MODULE = "backtrail_trainer.runs.process"
LAUNCHER = "BACKTRAIL_LAUNCHER"
"""The variable that holds the id of the process that training must not outlive."""
PROGRESS, FAILURE = "progress: ", "failure: "
"""How a training process begins the lines that are for its launcher. They need no disk."""
_QUIET = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "TRL_EXPERIMENTAL_SILENCE": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "PYTHONUNBUFFERED": "1",
}
_GRACE_SECONDS = 10
_KILLED = "the system killed a training process, most likely for want of memory"


class TrainingError(BacktrailError):
    """The run stopped. Its last checkpoint is whole."""


@dataclass
class Launcher:
    folder: RunFolder
    run: Run
    variables: Mapping[str, str] = field(default_factory=dict)
    flags: Sequence[str] = ()
    """For `accelerate launch`."""
    on_progress: Callable[[str], None] = lambda line: None

    async def train(self) -> Checkpoint:
        """From the last checkpoint, if there is one. Cancelling it ends the processes."""
        if not (record := read_record(self.folder.model)):
            status, failure = await self._outcome()
            # Once the model is whole, it does not matter how the interpreter came down.
            if not (record := read_record(self.folder.model)):
                raise self._error(status, failure)
        return record

    async def _outcome(self) -> tuple[int, tuple[bool, str] | None]:
        own = {LAUNCHER: str(os.getpid()), "TENSORBOARD_LOGGING_DIR": str(self.folder.path / "tensorboard")}
        process = await asyncio.create_subprocess_exec(
            *self._command(),
            env={**_QUIET, **os.environ, **self.variables, **own},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
            limit=2**26,
        )
        failure: tuple[bool, str] | None = None
        try:
            assert process.stdout
            async for raw in process.stdout:
                # A full disk must not hide the line that says so.
                with suppress(OSError), self.folder.log.open("ab") as log:
                    log.write(raw)
                if (line := raw.decode(errors="replace").strip()).startswith(PROGRESS):
                    self.on_progress(line.removeprefix(PROGRESS))
                elif line.startswith(FAILURE):
                    failure = failure or tuple(orjson.loads(line.removeprefix(FAILURE)))
                elif "(SIGKILL)" in line and not failure:
                    failure = False, _KILLED
            return await process.wait(), failure
        finally:
            await _end(process)

    def _command(self) -> list[str]:
        # With -P, a folder of the user's cannot stand in for a package.
        python, launch, own = [sys.executable, "-P", "-m"], self.run.launch, [MODULE, str(self.folder.path)]
        if launch.accelerate or self.flags:
            options = ["--config_file", launch.accelerate] if launch.accelerate else []
            options += ["--num_processes", str(launch.processes)] if launch.processes else []
            return [*python, "accelerate.commands.launch", *options, *self.flags, "--module", *own]
        return [*python, *own]

    def _error(self, status: int, failure: tuple[bool, str] | None) -> BacktrailError:
        unknown = (
            _KILLED if status == -signal.SIGKILL else f"training ended with status {status}; see {self.folder.log.name}"
        )
        is_input, cause = failure or (False, unknown)
        if latest := self.folder.latest():
            cause += f". {latest[0].name} is whole, and the run resumes from it"
        return InputError(cause) if is_input else TrainingError(cause)


async def _end(process: asyncio.subprocess.Process) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _GRACE_SECONDS)
