#!/usr/bin/env bash
# Usage: api.sh check|record
#
# Each published module has two records in api/: NAME.export for apidiff, and
# NAME.txt for people. Both modes fail on an incompatible change. After any other
# change, "check" fails and "record" writes the records anew.
set -euo pipefail
cd "$(dirname "$0")/.."
mode=${1:?check or record}
dir=$(mktemp -d)
trap 'rm -r "$dir"' EXIT

GOBIN=$dir go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5
go build -o "$dir/apitext" ./internal/checks/apitext

# each FUNCTION calls it in each module's folder, with the module's path and its records' path without the extension.
each() {
	local api=$PWD/api
	"$1" "$(go list -m)" "$api/kinship"
	(cd children && "$1" "$(go list -m)" "$api/children")
}

refuse_breaks() {
	[[ -f $2.export ]] || return 0 # check reports a missing record
	"$dir/apidiff" -m -incompatible "$2.export" "$1" >"$dir/breaks" 2>"$dir/log" || { cat "$dir/log" >&2; exit 1; }
	if [[ -s $dir/breaks ]]; then
		echo "These changes to $1 would break its users:" >&2
		cat "$dir/breaks" >&2
		exit 1
	fi
	echo "$1: no incompatible change"
}

check() {
	"$dir/apitext" ./... >"$dir/text"
	if [[ ! -f $2.export ]] || ! diff -u "$2.txt" "$dir/text"; then
		echo "The records of $1 are missing or out of date. Run \"make api\"." >&2
		exit 1
	fi
}

record() {
	"$dir/apitext" ./... >"$dir/text"
	# -trimpath keeps this machine's paths out of the record.
	GOFLAGS="$(go env GOFLAGS) -trimpath" "$dir/apidiff" -m -w "$2.export" "$1"
	cp "$dir/text" "$2.txt"
}

each refuse_breaks
if [[ $mode == record ]]; then each record; else each check; fi
