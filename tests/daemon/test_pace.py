"""What sends the drain loop back to its fastest pace."""

import time
from contextlib import closing

from tests.support.producer import producer
from tests.support.services import wait_for
from warpwatch.capture.collector import Collector
from warpwatch.capture.directory import Directory
from warpwatch.capture.layout import Control
from warpwatch.profile.ranges import RangeRules


def test_a_new_process_or_a_burst_stirs_the_collector_and_a_trickle_does_not(tmp_path):
    with closing(Directory(tmp_path, 8 << 20, Control())) as directory:
        collector = Collector(directory, RangeRules((), ()), 1000)

        def stirs():
            before = time.monotonic()
            collector.poll()
            return collector.stirred_at >= before

        wait_for(lambda: not stirs())
        with closing(collector), producer(tmp_path) as job:
            job.do("unpaced", "kernels k 1 1 5 1")
            assert stirs()
            wait_for(lambda: not stirs())
            job.do("kernels k 5000 1 5 1")
            assert not stirs()
            job.do("kernels k 20000 1 5 1")
            assert stirs()
            assert collector.decoder.read.total() == 25001
