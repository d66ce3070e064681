"""The C programs of these tests, and what a recording of one holds."""

import os
import subprocess
from contextlib import contextmanager

from tests.recorder.builds import PROGRAMS, compile_for
from tests.support.agent import environment, warpwatch
from tests.support.programs import compile_program
from tests.support.services import wait_for
from warpwatch.capture.hooks import library
from warpwatch.profile.file import load
from warpwatch.reports.summary import summarise

SMALLEST = ("--segment-size", "3")
build = None
"""The build that programs run with, if not the usual one. The fixture of that name sets it."""


def program(name, *flags):
    source = PROGRAMS / f"{name}.c"
    return compile_for(build, source, *flags) if build else compile_program(source, *flags)


def shared_object(name, *flags):
    return program(name, "-shared", "-fPIC", *flags)


def preloaded(directory, **extra):
    return environment(**{"LD_PRELOAD": library(), "WARPWATCH_DIR": directory, **extra})


def in_private_mounts(script):
    flags = "--mount" if os.geteuid() == 0 else "--mount --map-root-user"
    return ("unshare", *flags.split(), "sh", "-ec", script, "sh")


def outcome(*command, env=None, **options):
    """All that a caller can see of a program: its exit status, its output and its errors."""
    done = subprocess.run(
        [*map(str, command)],
        env=env or environment(),
        capture_output=True,
        text=True,
        timeout=120,
        **options,
    )
    return done.returncode, done.stdout, done.stderr


def record(tmp_path, *command, **options):
    """Runs it under `warpwatch run`. The profile is read here, which saves starting `show`."""
    profile = tmp_path / "recorded.wwp"
    done = warpwatch("run", "-o", profile, "--", *command, **options)
    return summarise(load(profile)), done


def _spelled(path, shape):
    return " ".join([path, *(f"{key}={value}" for key, value in shape["dimensions"].items())])


def phases(summary):
    """Counts, by path and dimensions: {"step/decode batch=2": 1}."""
    return {
        _spelled(phase["path"], shape): shape["count"]
        for phase in summary["phases"]
        for shape in phase["shapes"]
    }


def launches(summary):
    return {kernel["name"]: kernel["launches"] for kernel in summary["kernels"]}


def launching_phases(summary):
    """For kernels that were each launched in one phase and shape."""
    found = {}
    for kernel in summary["kernels"]:
        (shape,) = kernel["shapes"]
        found[kernel["name"]] = _spelled(shape["phase"], shape)
    return found


def counts(agent):
    """The phases that an agent has read, by name, and its drops, by reason."""
    metrics = agent.metrics()
    return (
        metrics.by("phase_duration_seconds_count", "phase"),
        metrics.by("records_dropped_total", "reason"),
    )


def segments(directory):
    return sorted(path for path in directory.iterdir() if path.suffix in (".wws", ".new"))


class Puppet:
    """programs/puppet.c, which does as it is told and answers when it has."""

    def __init__(self, process):
        self.process = process

    def __call__(self, *commands):
        for command in commands:
            print(command, file=self.process.stdin, flush=True)
            assert self.process.stdout.readline() == "done\n"

    def until_recorded(self, agent, name):
        """Opens ranges until the agent has read one, and returns how many that took."""
        written = 0

        def recorded():
            nonlocal written
            self(f"ranges 1 {name}")
            written += 1
            return name in counts(agent)[0]

        wait_for(recorded)
        return written


@contextmanager
def puppet(env, *launcher, **options):
    with subprocess.Popen(
        [*map(str, launcher), program("puppet")],
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        **options,
    ) as process:
        try:
            yield Puppet(process)
            process.stdin.close()
            assert process.returncode is not None or process.wait(60) == 0
        finally:
            process.kill()
