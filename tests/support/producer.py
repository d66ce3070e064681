"""A process that writes whatever records a test asks for. producer.c lists its commands."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.agent import environment
from tests.support.programs import RECORDER, compile_program


def with_core(source, *flags):
    """Compiles a program that has the recorder's core inside it."""
    return compile_program(source, *sorted((RECORDER / "core").glob("*.c")), *flags)


def program():
    return with_core(Path(__file__).with_suffix(".c"))


class Producer:
    def __init__(self, process):
        self.process = process

    def do(self, *lines):
        # A few at a time, or the answers would fill their pipe.
        for first in range(0, len(lines), 100):
            some = [
                line if isinstance(line, bytes) else line.encode()
                for line in lines[first : first + 100]
            ]
            self.process.stdin.write(b"\n".join(some) + b"\n")
            self.process.stdin.flush()
            for _ in some:
                assert self.process.stdout.readline() == b"done\n"


@contextmanager
def producer(directory, **env):
    variables = environment(WARPWATCH_DIR=directory, **env)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([program()], env=variables, **pipes) as process:
        try:
            yield Producer(process)
        finally:
            process.kill()


def produce(directory, *lines, **env):
    with producer(directory, **env) as running:
        running.do(*lines)


def memory_mib(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
