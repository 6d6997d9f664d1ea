name: test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    # The formatter's version decides what passes, so the tests run on one Debian release.
    container:
      image: debian:bookworm
      options: --privileged --init --cgroupns host --volume /tmp
    steps:
      - run: apt-get update -qq && apt-get install -qq -y git make
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/sidebox
          key: sidebox-${{ github.run_id }}
          restore-keys: sidebox-
      - run: make test
        timeout-minutes: 30
      - run: make soak
        if: github.event_name == 'schedule'

  # Only a machine that can reach a registry can build on the real base images.
  toolbox:
    strategy:
      matrix:
        base: ["debian:trixie-slim", "alpine:3"]
    env:
      SIDEBOX_TOOLBOX_BASE: ${{ matrix.base }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - run: scripts/need build && make -j"$(nproc)"
      - run: docker run --rm -i --entrypoint sh "$(build/sidebox toolbox)" <toolbox/check
      - run: build/sidebox doctor
