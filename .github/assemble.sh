#!/usr/bin/env bash
# Makes a release from the six executables: .github/assemble.sh TAG OWNER/NAME EXECUTABLES OUT
# EXECUTABLES holds purser-PLATFORM[.exe]. OUT/assets is for GitHub, and OUT/registries for npm and MCP.
set -euo pipefail

tag=$1 repository=$2 executables=$3 out=$4
root=$(dirname "${BASH_SOURCE[0]}")/..
assets=$out/assets

# Pearl's middleware has no name for Windows on arm64.
declare -A pearl_names=(
  [linux-x64]=agent_runner_linux_x64
  [linux-arm64]=agent_runner_linux_arm64
  [darwin-x64]=agent_runner_macos_x64
  [darwin-arm64]=agent_runner_macos_arm64
  [win32-x64]=agent_runner_windows_x64.exe
)

pack() {
  node "$root/cli/npm/pack.mjs" --repository "$repository" "$@"
}

mkdir -p "$out"
mkdir "$assets"

all=()
for platform in {linux,darwin,win32}-{x64,arm64}; do
  name=purser-$platform
  [[ $platform == win32-* ]] && name+=.exe
  install -m 755 "$executables/$name" "$assets/$name"
  [[ -v pearl_names[$platform] ]] && cp "$assets/$name" "$assets/${pearl_names[$platform]}"
  # Only bundles are assets. The plain launcher would send npm to the registry, whoever owns the names there.
  bundle=$(pack --bundle --out "$out/bundle" "$platform=$assets/$name")
  mv "$bundle" "$assets/purser-npm-$platform.tgz"
  all+=("$platform=$assets/$name")
done
rm -r "$out/bundle"

tarballs=$(pack --out "$out/registries" "${all[@]}")
if [[ $tarballs != *"/purser-wallet-${tag#v}.tgz" ]]; then
  echo "the tag $tag does not name the version in Cargo.toml" >&2
  exit 1
fi

tar -czf "$assets/purser-olas-packages.tar.gz" -C "$root" packages
cp "$root/cli/systemd/purser.service" "$assets"

cd "$assets"
sums=$(sha256sum -- *)
echo "$sums" >SHA256SUMS
