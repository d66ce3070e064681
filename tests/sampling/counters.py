"""A segment's raw counters, which the agent exports only as rates."""

import subprocess
from contextlib import closing

from tests.support.agent import environment
from warpwatch.capture.directory import Directory
from warpwatch.capture.hooks import recording_environment
from warpwatch.capture.layout import Control
from warpwatch.capture.segment import Segment


def counters_after(folder, *command, weight=1, **env):
    with closing(Directory(folder, 8 << 20, Control(weight))):
        variables = recording_environment(environment(**env), folder)
        subprocess.run(command, env=variables, check=True, capture_output=True)
    (path,) = folder.glob("*.wws")
    with path.open("r+b") as file:
        return Segment(file.fileno()).take_counters()
