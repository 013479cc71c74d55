# adaptiseq-wf and sra-tools together: docker build -f Containerfile -t adaptiseq-wf .
# Debian 12 has the Python and the sra-tools that the tests use.
ARG BASE=docker.io/library/debian:bookworm-slim
FROM ${BASE}

# Nextflow needs ps to measure a task.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates procps python3-venv sra-toolkit \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/*

# A link keeps the command on PATH even where an engine or a login shell resets it.
COPY . /usr/src/adaptiseq-wf
RUN python3 -m venv /opt/adaptiseq-wf \
    && /opt/adaptiseq-wf/bin/pip install --no-cache-dir /usr/src/adaptiseq-wf \
    && ln -s /opt/adaptiseq-wf/bin/adaptiseq-wf /usr/local/bin/

# There is no ENTRYPOINT, because Nextflow starts its own script with bash.
CMD ["adaptiseq-wf", "--help"]
