#!/usr/bin/env bash
# Usage: cover.sh MODULE-FOLDER...
#
# Fails unless every library package has 95% statement coverage. A public
# package counts only its own tests; an internal one counts all.
set -euo pipefail
cd "$(dirname "$0")/.."
dir=$(mktemp -d)
trap 'rm -r "$dir"' EXIT

# profile ARGUMENTS runs go test, and keeps its profile with the others.
profile() {
	go test -coverprofile="$(mktemp "$dir/profile.XXXXXX")" "$@" >"$dir/log" || { cat "$dir/log"; exit 1; }
}

for module in "$@"; do (
	cd "$module"
	public=$(go list ./... | grep -v -e /internal/ -e /examples/)
	internal=$(go list -deps $public | sed -n "\|^$(go list -m)/.*internal/|p" | paste -sd, -)
	profile $public
	if [[ -n $internal ]]; then
		profile -coverpkg="$internal" ./...
	fi
) done

awk 'FNR > 1 { size[$1] = $2; hits[$1] += $3 }
END {
	for (block in size) {
		pkg = block; sub(/\/[^\/]*$/, "", pkg)
		all[pkg] += size[block]; if (hits[block]) covered[pkg] += size[block]
	}
	for (pkg in all) {
		percent = 100 * covered[pkg] / all[pkg]
		printf "%s %.1f%%%s\n", pkg, percent, percent < 95 ? " is under 95%" : ""
		if (percent < 95) failed = 1
	}
	exit failed
}' "$dir"/profile.* | sort
