#!/usr/bin/env bash
# Usage: golangci.sh PROGRAM MODULE-FOLDER...
#
# Runs golangci-lint once on modules that require the same versions. Most of its time goes
# into analysing the Kubernetes libraries, which it would do again for each go.mod.
set -euo pipefail
cd "$(dirname "$0")/.."
program=${1:?the path of golangci-lint}
shift
folders=("${@/#/$PWD/}")
dir=$(mktemp -d)
trap 'rm -r "$dir"' EXIT

export GOWORK=$dir/go.work
go work init "${folders[@]}"
echo "== golangci-lint: $*"
cd "$1"
"$program" run "${folders[@]/%//...}"
