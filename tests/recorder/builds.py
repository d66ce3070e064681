"""Other builds of the recorder, which take its place in applications but not in the agent."""

import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from tests.support.agent import environment
from tests.support.programs import RECORDER, compile_program, scratch
from warpwatch.capture.hooks import library

PROGRAMS = Path(__file__).parent / "programs"


@dataclass(frozen=True)
class Build:
    name: str
    compiler: str = "cc"
    flags: tuple[str, ...] = ()
    runtime: str = ""
    """A sanitizer's library, which has to be loaded first."""
    sources: tuple[Path, ...] = ()
    """Added to each program."""
    cannot: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Why, by a part of a test's name."""


_STRICT = "-g", "-fno-sanitize-recover=all"
BUILDS = {
    build.name: build
    for build in (
        Build(
            "address",
            flags=("-fsanitize=address,undefined", *_STRICT),
            runtime="libasan.so",
            cannot={"small_stack": "the red zones in NVTX's own code overflow that stack"},
        ),
        Build(
            "thread",
            flags=("-fsanitize=thread", "-Wno-tsan", *_STRICT),
            runtime="libtsan.so",
            sources=(PROGRAMS / "nvtx_race.c",),
            cannot={"file_size_limit[0]": "the sanitizer writes a file of its own"},
        ),
        Build(
            "aarch64",
            compiler="aarch64-linux-gnu-gcc",
            cannot={
                "raw_clone": "qemu-user ignores MADV_WIPEONFORK",
                "execs": "qemu-user does not follow exec",
            },
        ),
    )
}
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "detect_leaks=0",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "TSAN_OPTIONS": "atexit_sleep_ms=0",
}


def _output(*command, **options):
    return subprocess.check_output(command, text=True, **options).strip()


@cache
def recorder(build):
    path = scratch(build.name) / library().name
    script = "import build, pathlib, sys; build.compile_recorder(pathlib.Path(sys.argv[1]))"
    env = environment(CC=build.compiler, CFLAGS=" ".join((*build.flags, "-Werror")))
    _output(sys.executable, "-Bc", script, path, cwd=RECORDER, env=env)
    return path


@cache
def launcher(build, executable):
    """A program that stands for `executable`, and runs it with this build of the recorder."""
    settings = {"PROGRAM": executable, "ORIGINAL": library(), "REPLACEMENT": recorder(build)}
    found = Path(_output(build.compiler, f"-print-file-name={build.runtime or 'libc.so.6'}"))
    if build.runtime:
        # A sanitizer looks for C++'s runtime at the start, and Python loads that later.
        settings["RUNTIME"] = f"{found}:libstdc++.so.6"
    else:
        settings |= {"EMULATOR": f"qemu-{build.name}", "ROOT": found.resolve().parents[1]}
    definitions = (f'-D{name}="{value}"' for name, value in settings.items())
    return compile_program(PROGRAMS / "launcher.c", "-static", *definitions)


def compile_for(build, source, *flags):
    compiled = compile_program(
        source, *build.sources, *flags, *build.flags, compiler=build.compiler
    )
    return compiled if "-shared" in flags else launcher(build, compiled)
