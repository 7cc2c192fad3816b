name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 40
    defaults:
      run:
        # On Windows this puts git's `sh` on PATH, which the demo needs.
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Allow the user namespaces that Ubuntu restricts
        if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Provide the GNU tools that the tests' scripts use
        if: runner.os == 'macOS'
        run: |
          brew install coreutils gnu-sed
          echo "$(brew --prefix coreutils)/libexec/gnubin" >> "$GITHUB_PATH"
          echo "$(brew --prefix gnu-sed)/libexec/gnubin" >> "$GITHUB_PATH"
      - run: rustup update stable --no-self-update
      - run: cargo test --locked --no-fail-fast
      - run: target/debug/nexus demo
