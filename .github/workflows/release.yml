# A tag makes a GitHub release. The registries each need a repository variable as well: see docs/releasing.md.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  check:
    permissions:
      contents: read
    uses: ./.github/workflows/ci.yml

  # With no cache, so that nothing from another run can reach an executable.
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64, target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { platform: linux-arm64, target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { platform: darwin-x64, target: x86_64-apple-darwin, runner: macos-15-intel }
          - { platform: darwin-arm64, target: aarch64-apple-darwin, runner: macos-15 }
          - { platform: win32-x64, target: x86_64-pc-windows-msvc, runner: windows-2025, suffix: .exe }
          - { platform: win32-arm64, target: aarch64-pc-windows-msvc, runner: windows-11-arm, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
    env:
      TARGET: ${{ matrix.target }}
      SUFFIX: ${{ matrix.suffix }}
      EXECUTABLE: purser-${{ matrix.platform }}${{ matrix.suffix }}
    steps:
      # Skills and templates are embedded as they are checked out.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95.0 --profile minimal --target "$TARGET" --no-self-update
      - name: Use musl's C compiler
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo "TARGET_CC=musl-gcc" >> "$GITHUB_ENV"
      - name: Need no C runtime DLL, and no NASM
        if: runner.os == 'Windows'
        run: |
          echo "RUSTFLAGS=-C target-feature=+crt-static" >> "$GITHUB_ENV"
          echo "AWS_LC_SYS_PREBUILT_NASM=1" >> "$GITHUB_ENV"
      - name: Build
        run: |
          cargo +1.95.0 build --release --locked --package purser-wallet --target "$TARGET"
          cp "target/$TARGET/release/purser$SUFFIX" "$EXECUTABLE"
      - name: Check that it is static
        if: runner.os == 'Linux'
        run: file "$EXECUTABLE" | grep -E 'statically linked|static-pie linked'
      - name: Smoke run
        run: |
          test "$("./$EXECUTABLE" --version)" = "purser ${GITHUB_REF_NAME#v}"
          "./$EXECUTABLE" demo < /dev/null
      - uses: actions/upload-artifact@v4
        with:
          name: executable-${{ matrix.platform }}
          path: ${{ env.EXECUTABLE }}
          if-no-files-found: error

  assemble:
    needs: [check, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: actions/download-artifact@v4
        with:
          pattern: executable-*
          merge-multiple: true
          path: executables
      - run: .github/assemble.sh "$GITHUB_REF_NAME" "$GITHUB_REPOSITORY" executables out
      - uses: actions/upload-artifact@v4
        with:
          name: assets
          path: out/assets
          if-no-files-found: error
      - uses: actions/upload-artifact@v4
        with:
          name: registries
          path: out/registries
          if-no-files-found: error

  # The jobs from here on can write or sign, so they check nothing out and run none of our code.
  github:
    needs: assemble
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      attestations: write
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: assets
          path: assets
      - uses: actions/attest-build-provenance@v3
        with:
          subject-path: assets/*
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: >-
          gh release create "$GITHUB_REF_NAME" assets/*
          --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes --prerelease="$PRERELEASE"

  npm:
    needs: github
    if: vars.PUBLISH_NPM == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    environment: npm
    permissions:
      id-token: write
    steps:
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: actions/download-artifact@v4
        with:
          name: registries
      - name: Publish the executables, and the launcher only if all of them went through
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
          DIST_TAG: ${{ contains(github.ref_name, '-') && 'next' || 'latest' }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NODE_AUTH_TOKEN"
          version=${GITHUB_REF_NAME#v}
          for name in purser-wallet-{linux,darwin,win32}-{x64,arm64} purser-wallet; do
            tarball=./$name-$version.tgz
            # A second try passes over these very bytes, and fails on anything else under the name.
            ours=sha512-$(openssl dgst -sha512 -binary "$tarball" | base64 -w0)
            theirs=$(npm view "$name@$version" dist.integrity 2> /dev/null || true)
            if [[ $theirs != "$ours" ]]; then
              npm publish "$tarball" --provenance --access public --tag "$DIST_TAG"
            fi
          done

  mcp-registry:
    needs: npm
    if: vars.PUBLISH_MCP == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: registries
      - name: Publish server.json
        env:
          PUBLISHER: https://github.com/modelcontextprotocol/registry/releases/download/v1.8.1
        run: |
          curl --fail --silent --show-error --location "$PUBLISHER/mcp-publisher_linux_amd64.tar.gz" | tar -xz mcp-publisher
          ./mcp-publisher login github-oidc
          ./mcp-publisher publish
