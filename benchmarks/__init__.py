"""Speed and accuracy, measured beside the peers. `python -m benchmarks --help` lists the rows."""
