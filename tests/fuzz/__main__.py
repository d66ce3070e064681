"""Coverage-guided fuzzing: `python -m tests.fuzz [--seconds N] [TARGET...]`.

It needs atheris, and clang with libFuzzer. Corpora, logs and failing inputs are kept in build/fuzz.
"""

import argparse
import logging
import os
import random
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

HERE = Path(__file__).parent
OUTPUT = HERE.parents[1] / "build" / "fuzz"
WORKER = "--worker"

with atheris.instrument_imports(include=["warpwatch"] if WORKER in sys.argv else ["nothing"]):
    from tests.fuzz.mutation import mutated
    from tests.fuzz.seeds import WORDS
    from tests.fuzz.targets import C_TARGETS, TARGETS
    from tests.support.programs import FLAGS, RECORDER


def work(name, *flags):
    def mutate(data, most, seed):
        draw = random.Random(seed)
        return mutated(data, draw)[:most] if draw.random() < 0.5 else atheris.Mutate(data, most)

    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    scratch = Path(tempfile.gettempdir())
    check = TARGETS[name].check
    atheris.Setup([name, *flags], lambda data: check(data, scratch), custom_mutator=mutate)
    os.nice(19)
    atheris.Fuzz()


def fuzz(name, seconds):
    folder = OUTPUT / name
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    seeds = C_TARGETS[name]() if name in C_TARGETS else TARGETS[name].seeds()
    for number, seed in enumerate(seeds):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word[:64]) for word in WORDS)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in escaped))
    command = [sys.executable, "-m", __package__, WORKER, name]
    if name in C_TARGETS:
        command = ["nice", "-n", "19", folder / "fuzzer"]
        sanitizers = ("-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all")
        compiling = [os.environ.get("CLANG", "clang"), *FLAGS, *sanitizers, "-iquote", RECORDER]
        subprocess.run([*compiling, HERE / name, "-o", command[-1]], check=True)
    flags = {"max_total_time": seconds, "timeout": 60, "dict": folder / "words"}
    flags |= {"artifact_prefix": f"{folder}/", "print_final_stats": 1}
    command += [folder / "corpus", *(f"-{flag}={value}" for flag, value in flags.items())]
    with (folder / "log").open("w") as log, tempfile.TemporaryDirectory() as scratch:
        variables = os.environ | {"TMPDIR": scratch, "OPENBLAS_NUM_THREADS": "1"}
        failed = subprocess.run(command, stdout=log, stderr=log, env=variables).returncode
    text = (folder / "log").read_text(errors="replace")
    runs = re.findall(r"number_of_executed_units: (\d+)", text) or [0]
    outcome = f"FAILED, see {folder / 'log'}" if failed else "no fault"
    print(f"{name}: {int(runs[0]):,} inputs, {outcome}", flush=True)
    return not failed


def main():
    known = [*TARGETS, *C_TARGETS]
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", default=known, help=", ".join(known))
    parser.add_argument("--seconds", type=int, default=180, help="for each target")
    chosen = parser.parse_args()
    if unknown := set(chosen.targets) - set(known):
        parser.error(f"there is no target {', '.join(unknown)}")
    outcomes = [fuzz(name, chosen.seconds) for name in chosen.targets]
    sys.exit(0 if all(outcomes) else 1)


if WORKER in sys.argv:
    work(*sys.argv[2:])
else:
    main()
