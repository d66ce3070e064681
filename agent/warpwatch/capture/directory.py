"""The directory where processes find the agent, and the agent finds their segments."""

import fcntl
import os
import select
import stat
import time
from contextlib import suppress
from pathlib import Path

from warpwatch.capture import layout
from warpwatch.errors import InputError

OPEN_FLAGS = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_LOCK, _WAKE = layout.AGENT_LOCK, "agent.wake"
_MAX_PATH = 959
_HEARTBEAT_SECONDS = 1.0


class Directory:
    """Held by one agent at a time. The lock on `agent.lock` is how a recorder knows of it."""

    def __init__(self, path: Path, segment_bytes: int, control: layout.Control) -> None:
        self.path = path.absolute()
        self._settings = layout.AGENT_FILE.pack(layout.AGENT_MAGIC, segment_bytes)
        self._control = control
        self._lock = self._wake = -1
        self._beat_at = time.monotonic()
        self._interrupts = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        if len(os.fsencode(self.path)) > _MAX_PATH:
            raise InputError(f"the directory's path is longer than {_MAX_PATH} bytes")
        self._claim()

    def names(self) -> list[str]:
        """Claims the directory again if someone has cleaned it out."""
        try:
            names = os.listdir(self.path)
        except FileNotFoundError:
            names = []
        if _WAKE not in names or not self._holds_lock():
            self._claim()
        # Without this sign of life, new processes would take a burst of them for a stalled agent.
        if time.monotonic() - self._beat_at > _HEARTBEAT_SECONDS:
            self._beat_at = time.monotonic()
            os.utime(self._lock)
        return names

    def announce(self, control: layout.Control) -> None:
        """Sets the control that new processes start with."""
        self._control = control
        if self._lock >= 0:
            os.pwrite(self._lock, self._settings + layout.CONTROL.pack(*control), 0)

    def wait(self, timeout: float) -> bool:
        """Returns True once a recorder is filling up, and False if `interrupt` is called."""
        poller = select.poll()
        if self._wake >= 0:
            poller.register(self._wake, select.POLLIN)
        poller.register(self._interrupts, select.POLLIN)
        ready = [fd for fd, _ in poller.poll(timeout * 1000)]
        for fd in ready:
            with suppress(OSError):
                os.read(fd, 65536)
        return ready == [self._wake]

    def interrupt(self) -> None:
        os.eventfd_write(self._interrupts, 1)

    def close(self) -> None:
        for fd in (self._lock, self._wake):
            if fd >= 0:
                os.close(fd)
        self._lock = self._wake = -1

    def _holds_lock(self) -> bool:
        """A file of that name may by now be another agent's."""
        try:
            return os.path.samestat(os.fstat(self._lock), os.lstat(self.path / _LOCK))
        except OSError:
            return False

    def _claim(self) -> None:
        self.close()
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            self._lock = os.open(self.path / _LOCK, OPEN_FLAGS | os.O_CREAT, 0o644)
            fcntl.fcntl(self._lock, fcntl.F_OFD_SETLK, layout.FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
            _check_own(self._lock, self.path / _LOCK)
            os.fchmod(self._lock, 0o644)
            self.announce(self._control)
            (self.path / _WAKE).unlink(missing_ok=True)
            os.mkfifo(self.path / _WAKE)
            self._wake = os.open(self.path / _WAKE, OPEN_FLAGS)
            _check_own(self._wake, self.path / _WAKE)
            os.fchmod(self._wake, 0o666)
        except BlockingIOError:
            self.close()
            raise InputError(f"another agent is already reading {self.path}") from None
        except OSError as error:
            self.close()
            cause = "it is not a directory" if self.path.is_file() else error.strerror
            raise InputError(f"cannot use the directory {self.path}: {cause}") from None


def _check_own(fd: int, path: Path) -> None:
    status = os.fstat(fd)
    if status.st_uid != os.geteuid() or status.st_nlink != 1 or stat.S_ISDIR(status.st_mode):
        raise PermissionError(0, f"{path.name} there belongs to another user; remove it")
