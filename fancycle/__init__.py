"""Click models that know category fatigue and time cycles, from impression logs to gRPC."""

import os

__version__ = "0.1.0"
_CORES = os.cpu_count() or 1

# These libraries read their settings at import, so they are set before any of them loads.
for _name, _value in {
    "GX_ANALYTICS_ENABLED": "false",
    "NO_GCE_CHECK": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "GRPC_VERBOSITY": "NONE",
    # These networks are many small operations: running more at once beats splitting each.
    "TF_NUM_INTRAOP_THREADS": str(max(_CORES // 2, 1)),
    "TF_NUM_INTEROP_THREADS": str(_CORES + 1),
}.items():
    os.environ.setdefault(_name, _value)
