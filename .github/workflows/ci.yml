name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    # The compiler's warnings and the formatter's output are those of this release.
    container: debian:12
    timeout-minutes: 90
    env:
      BELAY_CACHE: /var/cache/belay
    steps:
      - name: Install what the scripts start from
        run: |
          apt-get update -qq
          apt-get install -qq -y --no-install-recommends ca-certificates git make python3-pip zstd
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ${{ env.BELAY_CACHE }}
          key: clients-${{ hashFiles('tests/clients/**', 'python/belay_setup/**', 'tools/lint.sh', 'packaging/build.sh') }}
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist/
          if-no-files-found: error
