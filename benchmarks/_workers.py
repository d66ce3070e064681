"""C programs that take a request on each line, and answer with a time."""

import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def worker(program: Path, env: Mapping[str, str]) -> Iterator[Callable[..., float]]:
    with subprocess.Popen(
        [program], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def measure(*request: object) -> float:
            assert process.stdout
            print(*request, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield measure
