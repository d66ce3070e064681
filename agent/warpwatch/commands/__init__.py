"""The command line: a file for each command, and the few that they share."""

import os

# numpy would start a thread for each core, which would take signals that commands wait for.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# Huge pages would make the untouched ends of its arrays cost memory.
os.environ["NUMPY_MADVISE_HUGEPAGE"] = "0"
# gRPC's own log would add lines to the one that names the cause.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
