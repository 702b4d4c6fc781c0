#!/bin/sh
# Build the image with buildah, and run the demo in it as its own user. Needs root, buildah and
# mmdebstrap, but no Docker engine and no image registry: the base is made from Debian's packages.
# Takes about 15 GB of disk in TMPDIR while it runs.
set -eu
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export BUILDAH_ISOLATION=chroot
build() { buildah --storage-driver vfs --root "$work/storage" --runroot "$work/run" "$@"; }

mmdebstrap --quiet --variant=minbase --include=python3,python3-venv,ca-certificates \
    trixie "$work/rootfs.tar"
base=$(build from scratch)
build add --quiet "$base" "$work/rootfs.tar" /
build config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$base"
build commit --quiet --rm "$base" localhost/base

set -- --build-arg BASE_IMAGE=localhost/base
[ -z "${PIP_INDEX_URL:-}" ] || set -- "$@" --build-arg PIP_INDEX_URL="$PIP_INDEX_URL"
[ -z "${PIP_CERT:-}" ] || set -- "$@" -v "$PIP_CERT":/run/ca.crt:ro --build-arg PIP_CERT=/run/ca.crt
build bud --pull-never "$@" -t localhost/fancycle .

container=$(build from --pull-never localhost/fancycle)
test "$(build run "$container" -- id -u)" = 10001
build run "$container" -- fancycle demo
echo "The image builds, and runs the demo without root."
