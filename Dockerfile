# docker build -t fancycle:latest .
# docker build -t fancycle:gpu --build-arg EXTRAS=gpu .
#
# Both start from one base: the GPU variant's CUDA libraries come as wheels, and its driver from
# the node. Any Debian image with Python 3.13 and its venv module will do as BASE_IMAGE.
ARG BASE_IMAGE=docker.io/library/python:3.13-slim-trixie
FROM ${BASE_IMAGE}

ARG EXTRAS=""
# For a package mirror, and its certificate authority. Neither stays in the image's environment.
ARG PIP_INDEX_URL
ARG PIP_CERT

# Kubeflow starts steps with `python3`, so the environment comes first on the path.
ENV PATH=/opt/fancycle/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    HOME=/tmp

COPY . /src
RUN python3 -m venv /opt/fancycle \
    && /opt/fancycle/bin/pip install --no-cache-dir --constraint /src/constraints.txt \
        "/src${EXTRAS:+[$EXTRAS]}" \
    && rm -rf /src \
    && useradd --uid 10001 --user-group --home-dir /tmp --no-create-home fancycle \
    && install -d -o fancycle -g fancycle /workspace

# By number, so that Kubernetes can see that it is not root.
USER 10001:10001
WORKDIR /workspace
ENTRYPOINT ["fancycle"]
CMD ["--help"]
