# wheels.yml builds a tag's binaries and gives the wheels to PyPI. This then gives the same binaries to GitHub and npm,
# and the source to crates.io. It is apart because maturin writes the whole of that file, and names it "CI".
name: Release

on:
  workflow_run:
    workflows: [CI]
    types: [completed]
    # This filter also matches tags.
    branches: ["v[0-9]*"]

permissions: {}

env:
  TAG: ${{ github.event.workflow_run.head_branch }}
  REPOSITORY_URL: ${{ github.server_url }}/${{ github.repository }}

jobs:
  assemble:
    # Only someone who may write to the repository can cause a push.
    if: github.event.workflow_run.conclusion == 'success' && github.event.workflow_run.event == 'push'
    runs-on: ubuntu-latest
    permissions:
      actions: read
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          ref: refs/tags/${{ env.TAG }}
          persist-credentials: false
      - name: Require that the tag names the version
        run: grep -x "version = \"${TAG#v}\"" Cargo.toml
      - uses: actions/download-artifact@v7
        with:
          pattern: wheels-*
          path: target/wheels
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - run: packaging/assemble.py target/wheels target/packages --repository "$REPOSITORY_URL"
      - uses: actions/upload-artifact@v6
        with:
          name: packages
          path: target/packages

  github:
    needs: assemble
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: packages
      - run: gh release create "$TAG" archives/* --repo "$GITHUB_REPOSITORY" --verify-tag --notes "See $REPOSITORY_URL/blob/$TAG/CHANGELOG.md"
        env:
          GH_TOKEN: ${{ github.token }}

  npm:
    needs: assemble
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: packages
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          registry-url: https://registry.npmjs.org
      - name: Publish the binaries, then the package that depends on them
        # A version that is there already is left, so that a job that failed halfway can be run again.
        run: |
          for package in ./npm/platforms/*.tgz ./npm/*.tgz; do
            name=$(tar -xOf "$package" package/package.json | jq -r .name)
            [ -n "$(npm view "$name@${TAG#v}" version 2>/dev/null)" ] || npm publish "$package"
          done
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}

  crate:
    # cargo binstall reads the crate, and then looks for the archives.
    needs: github
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          ref: refs/tags/${{ env.TAG }}
          persist-credentials: false
      - run: rustup update stable
      - name: Say where the archives are
        run: grep -q '^repository = ' Cargo.toml || sed -i "/^\[package\]$/a repository = \"$REPOSITORY_URL\"" Cargo.toml
      - run: cargo publish --locked --allow-dirty
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
