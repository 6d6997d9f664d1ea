# The image of both daemons. BASE is Debian 12, Ubuntu 24.04 or a later release of either.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
WORKDIR /src
COPY scripts/need scripts/
RUN scripts/need build
COPY . .
# The libraries' packages are named differently in each release, so the program is asked.
RUN make -s -j"$(nproc)" NPM_FLAGS=--omit=dev && strip build/sidebox && \
    objdump -p build/sidebox | awk '$1 == "NEEDED" { print "*/" $2 }' | xargs dpkg -S | \
    grep -v '^diversion' | cut -d: -f1 | sort -u >build/packages

FROM ${BASE}
COPY --from=build /src/build/packages /usr/share/sidebox/packages
RUN apt-get update -qq && \
    DEBIAN_FRONTEND=noninteractive xargs apt-get install -qq -y --no-install-recommends \
        ca-certificates </usr/share/sidebox/packages >/dev/null && \
    apt-get clean && rm -rf /var/lib/apt/lists/* && \
    install -d -m 700 /var/lib/sidebox
COPY --from=build /src/build/sidebox /usr/local/bin/sidebox

# The second address is for the health check, which so works for either daemon, and with TLS.
ENV SIDEBOX_LISTEN=0.0.0.0:7420 \
    SIDEBOX_METRICS_LISTEN=127.0.0.1:7421
# So that no pattern of --include makes an app of sidebox itself.
LABEL sandbox.enabled=false
EXPOSE 7420
HEALTHCHECK --interval=5s --timeout=5s --start-period=10s CMD ["sidebox", "health"]
ENTRYPOINT ["sidebox"]
