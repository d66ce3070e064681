"""Runs a command so that its environment, signals and exit status are as without Warpwatch."""

import errno
import os
import resource
import signal
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from warpwatch.capture.hooks import recording_environment, with_adapters
from warpwatch.commands import signals
from warpwatch.errors import InputError

_FORWARDED = {
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGWINCH),
}
# Python ignores these, and an ignored signal stays ignored across exec.
_RESTORED = (signal.SIGPIPE, signal.SIGXFSZ)


def original_environment() -> dict[str, str]:
    """As this program was started, before Python or we changed it."""
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    pairs = (entry.partition("=") for entry in entries)
    return {name: value for name, equals, value in pairs if name and equals}


def recorded_environment(directory: Path, adapters: Sequence[str] = ()) -> dict[str, str]:
    return recording_environment(with_adapters(original_environment(), adapters), directory)


def private_directory() -> tempfile.TemporaryDirectory[str]:
    for parent in ("/dev/shm", None):
        try:
            return tempfile.TemporaryDirectory("", "warpwatch-run-", parent, True)
        except OSError:
            continue
    raise InputError("there is no writable directory for segments: tried /dev/shm and TMPDIR")


class Child:
    """Created before any thread is, since it blocks the signals that it waits for."""

    def __init__(self) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*_FORWARDED, signal.SIGCHLD})
        self.pid = 0

    def start(
        self, command: Sequence[str], environment: Mapping[str, str], output: int = 1
    ) -> None:
        actions = [(os.POSIX_SPAWN_DUP2, output, 1)] if output != 1 else []

        def spawn(*arguments: str) -> int:
            return os.posix_spawnp(
                arguments[0],
                arguments,
                environment,
                setsigmask=self._mask,
                setsigdef=_RESTORED,
                file_actions=actions,
            )

        try:
            try:
                self.pid = spawn(*command)
            except OSError as error:
                if error.errno != errno.ENOEXEC:
                    raise
                self.pid = spawn(*_through_shell(command))
        except (OSError, ValueError) as error:
            _cannot_run(command, error)

    def wait(self, timeout: float | None = None) -> int | None:
        """Its exit code, negative for a signal, or None while it runs."""
        received = signals.take({*_FORWARDED, signal.SIGCHLD}, timeout)
        if received and received.si_signo != signal.SIGCHLD:
            # A terminal signals its whole foreground group, and a hangup only the session's leader.
            hangup = received.si_signo == signal.SIGHUP and os.getsid(0) == os.getpid()
            if hangup or (received.si_code <= 0 and received.si_pid != self.pid):
                os.kill(self.pid, received.si_signo)
        pid, status = os.waitpid(self.pid, os.WNOHANG)
        return os.waitstatus_to_exitcode(status) if pid else None

    def finish(self) -> int:
        while (code := self.wait()) is None:
            pass
        return code


def replace_with(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    for number in _RESTORED:
        signal.signal(number, signal.SIG_DFL)
    try:
        try:
            os.execvpe(command[0], list(command), environment)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            os.execve("/bin/sh", _through_shell(command), environment)
    except (OSError, ValueError) as error:
        _cannot_run(command, error)


def exit_like(code: int) -> NoReturn:
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-code})
        signal.raise_signal(-code)
    sys.exit(code if code >= 0 else 128 - code)


def _through_shell(command: Sequence[str]) -> list[str]:
    """A script without a #! line is run by the shell."""
    return ["/bin/sh", "-c", 'exec "$@"', "sh", *command]


def _cannot_run(command: Sequence[str], error: OSError | ValueError) -> NoReturn:
    missing = isinstance(error, FileNotFoundError | ValueError)
    cause = "command not found" if missing else getattr(error, "strerror", "")
    print(f"warpwatch: cannot run {command[0]!r}: {cause}", file=sys.stderr)
    sys.exit(127 if missing else 126)
