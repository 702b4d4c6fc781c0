"""Click models that know category fatigue and time cycles, from impression logs to gRPC."""

import os

__version__ = "0.1.0"

# These libraries read their settings at import, so they are set before any of them loads.
for _name, _value in {
    "GX_ANALYTICS_ENABLED": "false",
    "NO_GCE_CHECK": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "GRPC_VERBOSITY": "NONE",
}.items():
    os.environ.setdefault(_name, _value)
