name: Release

# Builds the gems, and tests each library on its own processor, libc and Ruby. It publishes nothing.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update -qq && sudo apt-get install -qq --no-install-recommends build-essential binutils-aarch64-linux-gnu
      - run: bin/package
      - uses: actions/upload-artifact@v4
        with:
          name: gems
          path: pkg/*.gem
          if-no-files-found: error

  test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        ruby: ["3.2", "3.3", "3.4", "4.0"]
        machine:
          - {cpu: x86_64, runner: ubuntu-24.04}
          - {cpu: aarch64, runner: ubuntu-24.04-arm}
        system:
          - {libc: gnu, image: slim, tools: "apt-get update -qq && apt-get install -qq libdw1 binutils"}
          - {libc: musl, image: alpine, tools: "apk add libdw binutils"}
    name: ${{ matrix.machine.cpu }}-linux-${{ matrix.system.libc }}, Ruby ${{ matrix.ruby }}
    runs-on: ${{ matrix.machine.runner }}
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: gems
          path: pkg
      # These images have no compiler and no jansson. Actions cannot run inside Alpine on arm64, hence `docker run`.
      - run: |
          docker run --rm --volume "$PWD:/checkout:ro" --workdir /checkout ruby:${{ matrix.ruby }}-${{ matrix.system.image }} sh -ec '
            ${{ matrix.system.tools }}
            gem install --local pkg/*-${{ matrix.machine.cpu }}-linux-${{ matrix.system.libc }}.gem
            ruby test/package/installed_test.rb'
