#!/usr/bin/env bash
# Makes target/venv/NAME hold exactly what a file pins: tests/support/venv.sh NAME REQUIREMENTS
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/../.."

venv=target/venv/$1
# Written last, so that an interrupted install starts over. A restored cache may have lost its Python.
installed=$venv/installed.txt
if ! cmp -s "$2" "$installed" || [[ ! -x $venv/bin/python ]]; then
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-deps --requirement "$2"
  cp "$2" "$installed"
fi
