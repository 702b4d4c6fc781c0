#!/bin/sh
# Makes .venv-peers, the environment of the libraries that the benchmarks compare with.
set -eu
cd "$(dirname "$0")/../.."
.venv/bin/python -m venv .venv-peers
.venv-peers/bin/pip install --quiet torch==2.16.0
.venv-peers/bin/pip install --quiet --no-deps -r benchmarks/peers/requirements.txt
