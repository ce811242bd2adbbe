#!/usr/bin/env bash
# Usage: cover.sh MODULE-FOLDER...
#
# Fails unless every library package has 95% statement coverage. A public
# package counts only its own tests. An internal one counts all of its module's,
# and is a library package if a public package or a command in cmd/ imports it.
set -euo pipefail
cd "$(dirname "$0")/.."
dir=$(mktemp -d)
trap 'rm -r "$dir"' EXIT

# profile PACKAGE COUNTED runs a package's tests, and keeps what they cover of the packages COUNTED.
profile() {
	local output
	output=$(go test -coverprofile="$(mktemp "$dir/profile.XXXXXX")" -coverpkg="$2" "$1" 2>&1) || { echo "$output"; exit 1; }
}
export dir
export -f profile

for module in "$@"; do (
	cd "$module"
	shipped=$(go list ./... | grep -v /internal/)
	internal=$(go list -deps $shipped | grep "^$(go list -m)/.*internal/" | paste -sd, -)
	for package in $(go list ./...); do
		if [[ $package != */cmd/* ]] && grep -qxF "$package" <<<"$shipped"; then
			echo "$package $package,$internal"
		else
			echo "$package $internal"
		fi
	done | xargs -L 1 -P "$(getconf _NPROCESSORS_ONLN)" bash -c 'profile "$@"' -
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
