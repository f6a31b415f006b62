name: tests

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-24.04
    # The weekly run, and one that is started by hand, also run the slow tests.
    timeout-minutes: ${{ (github.event_name == 'schedule' || github.event_name == 'workflow_dispatch') && 360 || 45 }}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Let bubblewrap make namespaces, and mmdebstrap trust Debian
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update
          sudo apt-get install --yes debian-archive-keyring
      - if: github.event_name == 'push' || github.event_name == 'pull_request'
        run: tests/run
      - if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
        run: tests/run --full
