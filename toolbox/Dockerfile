# The default image of a sandbox. It is embedded in sidebox, which builds it when it is missing.
# BASE may be of the Debian or the Alpine family.
ARG BASE=debian:trixie-slim
FROM ${BASE}

USER root
# Debian's package lists are kept, so that `apt-get install` works without an update first.
# apt's helpers stay root, since the writes of a process that changes its user cannot be recorded.
# BusyBox's shell gives up a redirection that a signal interrupts, and recording makes that likely.
RUN if command -v apk >/dev/null; then \
        apk add --no-cache bash bind-tools ca-certificates curl file git iproute2 iputils jq less \
            lsof nano netcat-openbsd nodejs npm openssl procps py3-pip python3 ripgrep sqlite strace \
            tcpdump wget && \
        ln -sf bash /bin/sh; \
    elif ! command -v apt-get >/dev/null; then \
        echo "--toolbox-base must be of the Debian or the Alpine family"; exit 1; \
    else \
        echo 'APT::Sandbox::User "root";' >/etc/apt/apt.conf.d/sidebox && \
        apt-get update -qq && \
        DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends bash \
            bind9-dnsutils ca-certificates curl file git iproute2 iputils-ping jq less lsof nano \
            netcat-openbsd nodejs npm openssl procps python3 python3-pip python3-venv ripgrep sqlite3 \
            strace tcpdump wget >/dev/null && \
        apt-get clean; \
    fi && \
    git config --system safe.directory '*'

# The sandbox is disposable, and nobody is there to answer a prompt.
ENV PIP_BREAK_SYSTEM_PACKAGES=1 \
    PIP_ROOT_USER_ACTION=ignore \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    NPM_CONFIG_UPDATE_NOTIFIER=false \
    NPM_CONFIG_FUND=false \
    GIT_TERMINAL_PROMPT=0 \
    DEBIAN_FRONTEND=noninteractive \
    LANG=C.UTF-8
