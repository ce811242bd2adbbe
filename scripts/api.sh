#!/usr/bin/env bash
# Usage: api.sh check RELEASE | api.sh record
#
# "check" compares each published module with its source at the commit RELEASE, and fails for an
# incompatible change that CHANGELOG.md does not name. It also fails if a listing in api/ is out of
# date. "record" writes the listings anew. They are for reviews, and have no say in what is a break.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
dir=$(mktemp -d)
trap 'rm -r "$dir"' EXIT
go build -o "$dir/apitext" ./internal/checks/apitext

# each FUNCTION calls it for each module, with the module's folder and name.
each() {
	"$1" . kinship
	"$1" children children
}

record() {
	(cd "$1" && "$dir/apitext" ./...) >"$dir/text"
	cp "$dir/text" "api/$2.txt"
}

check_listing() {
	(cd "$1" && "$dir/apitext" ./...) >"$dir/text"
	if ! diff -u "api/$2.txt" "$dir/text"; then
		echo "api/$2.txt is out of date. Run \"make api\"." >&2
		failed=1
	fi
}

# apidiff FOLDER ARGUMENT... runs it on the module in FOLDER. It logs each internal package, so its log is shown only if it fails.
apidiff() {
	(cd "$1" && "$dir/apidiff" -m "${@:2}" "$(go list -m)") 2>"$dir/log" || { cat "$dir/log" >&2; exit 1; }
}

# name_of MODULE LINE turns a line of apidiff's into a name such as hashkey.Marker.Stamp. The line starts with
# "- ./hashkey.(*Marker).Stamp:", with "- Retain:" in the module's own package, or with "- package PATH:".
name_of() {
	sed -E "s/^- //; s/[:,] .*//; s/[(*)]|\[[^]]*\]//g; /\//!s/^/$1./; s/.*\///" <<<"$2"
}

check_breaks() {
	apidiff "$dir/release/$1" -w "$dir/export"
	apidiff "$root/$1" -incompatible "$dir/export" | sort -u >"$dir/breaks"
	while read -r line; do
		name=$(name_of "$2" "$line")
		if grep -qF -e "\`$name\`" -e "\`$name(" "$dir/named"; then
			echo "CHANGELOG.md names this break: ${line#- }"
		else
			echo "CHANGELOG.md needs a line that starts with \"- **Break:** \`$name\`\", for: ${line#- }" >&2
			failed=1
		fi
	done <"$dir/breaks"
}

if [[ ${1:?check or record} == record ]]; then
	each record
	exit
fi

GOBIN=$dir go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5
mkdir "$dir/release"
git archive "${2:?the last release}" | tar -x -C "$dir/release"
rm -r "$dir/release/examples" # nobody can import a program
# Only the first section counts: the others are about earlier releases.
awk '/^## /{section++} section == 1 && /^- \*\*Break:\*\* /' CHANGELOG.md >"$dir/named"
failed=0
each check_breaks
each check_listing
exit $failed
