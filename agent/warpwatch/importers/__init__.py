"""Reads our profiles, and other tools' traces as profiles."""

from warpwatch.importers.loading import add, kernel_events, load
from warpwatch.importers.nsys_prefix import joined

__all__ = ["add", "joined", "kernel_events", "load"]
