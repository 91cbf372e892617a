# An image for daemonset.yaml, from the package that `scripts/package deb` makes. docs/reference/jobs.md has the commands.
# The base must be the release of Debian that the package was built on.
ARG BASE=debian:12-slim
FROM ${BASE}
COPY rackgauge_*.deb /tmp/
# libnghttp2 is for the kubelet, and libcurl and the certificates for --otlp.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends /tmp/rackgauge_*.deb libnghttp2-14 libcurl4 ca-certificates \
 && rm -r /tmp/rackgauge_*.deb /var/lib/apt/lists/*
ENTRYPOINT ["/usr/bin/rackgauge"]
