# The image in which compose checks an edit of a project's files. It is embedded in sidebox, which
# builds it when it is missing.
ARG BASE=debian:trixie-slim
FROM ${BASE}

USER root
RUN apt-get update -qq && \
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
        docker-compose >/dev/null && \
    apt-get clean && rm -rf /var/lib/apt/lists/* && \
    { [ -x /usr/libexec/docker/cli-plugins/docker-compose ] || \
        { echo "--compose-base must be Debian 13 or later"; exit 1; }; }
