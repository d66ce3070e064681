"""Saves an optimizer whose class cloudpickle must copy whole, as it does for Ray's workers."""

import sys
from pathlib import Path

import cloudpickle
import torch


class Mine(torch.optim.SGD):
    def step(self, closure=None):
        return "stepped"


Path(sys.argv[1]).write_bytes(cloudpickle.dumps(Mine([torch.ones(1)])))
