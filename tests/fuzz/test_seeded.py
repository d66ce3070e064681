"""The fuzzers' targets, on a fixed set of inputs."""

import random
import subprocess
from pathlib import Path

import pytest

from tests.fuzz.mutation import mutated
from tests.fuzz.targets import C_TARGETS, TARGETS
from tests.support.programs import compile_program

HERE = Path(__file__).parent


def inputs(seeds, count):
    draw = random.Random(0)
    yield from seeds
    for _ in range(count):
        data = draw.choice(seeds)
        for _ in range(draw.choice((1, 1, 2, 8))):
            data = mutated(data, draw)
        yield data


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", TARGETS)
def test_any_input_is_refused_or_gives_sound_figures(name, tmp_path):
    target = TARGETS[name]
    accepted = {target.check(data, tmp_path) for data in inputs(target.seeds(), target.quick_runs)}
    assert accepted == {True, False}


@pytest.mark.parametrize("name", C_TARGETS)
def test_the_c_parsers_keep_to_their_memory(name, tmp_path):
    sanitizers = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
    program = compile_program(HERE / name, HERE / "replay.c", *sanitizers)
    paths = []
    for number, data in enumerate(inputs(C_TARGETS[name](), 1000)):
        paths.append(tmp_path / str(number))
        paths[-1].write_bytes(data)
    done = subprocess.run([program, *paths], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"{len(paths)}\n"), done.stderr
