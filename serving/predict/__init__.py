"""TF Serving's gRPC protocol, over the workspace's model folders."""
