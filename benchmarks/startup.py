"""What the preload adds to a process that launches nothing, with an agent present."""

import os
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from statistics import median

from tests.support.agent import environment, running_agent

LIMIT_MS = 1
REPEATS = 1000


def _milliseconds(program: str, env: Mapping[str, str]) -> float:
    began = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(program, [program], env), 0)
    assert status == 0
    return (time.perf_counter() - began) * 1000


def main() -> bool:
    program = shutil.which("true") or "/bin/true"
    with tempfile.TemporaryDirectory() as folder, running_agent(Path(folder)) as agent:
        sides = environment(), environment(), agent.env()
        rounds = [[_milliseconds(program, env) for env in sides] for _ in range(REPEATS)]
    plain = median(plain for _, plain, _ in rounds)
    added = median(preloaded - plain for _, plain, preloaded in rounds)
    control = median(plain - again for again, plain, _ in rounds)
    print(f"`true` takes {plain:.2f} ms with no preload (A/A {control:+.2f} ms)")
    print(f"preloaded  {added:.2f} ms more (under {LIMIT_MS})")
    return added < LIMIT_MS
