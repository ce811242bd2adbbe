#!/usr/bin/env bash
# Usage: properties.sh SEED
#
# Runs the packages that have property tests on SEED, or on a new seed if it is 0.
set -euo pipefail
cd "$(dirname "$0")/.."
seed=${1:?a seed, or 0}
if [[ $seed == 0 ]]; then
	seed=$((RANDOM << 15 | RANDOM | 1))
fi

# Only a test binary that links rapid knows its flag.
packages=$(go list -C children -test -f '{{.ImportPath}} {{.Deps}}' "$(go list -m)/..." |
	sed -n 's|^\([^ ]*\)\.test .*pgregory\.net/rapid.*|\1|p')

# children's other tests are slow, and no seed changes them.
children=$(go list -C children)
packages=$(grep -vxF "$children" <<<"$packages")

echo "Seed $seed"
trap 'echo "To repeat this run: make properties SEED=$seed"' EXIT
go test -C children $packages -rapid.seed="$seed"
go test -C children -run '^TestProperties' . -rapid.seed="$seed"
