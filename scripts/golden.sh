#!/usr/bin/env bash
# Usage: golden.sh check|record
#
# Fails if a file of golden vectors has changed since its checksum was listed.
# For a file that is not listed, "check" fails and "record" adds its checksum.
set -euo pipefail
cd "$(dirname "$0")/.."
mode=${1:?check or record}
list=api/golden.sha256

if ! shasum -a 256 -c "$list"; then
	echo "Clusters hold what these vectors describe. Restore them, and put new vectors in a new file." >&2
	exit 1
fi
git ls-files -co --exclude-standard ':(glob)**/testdata/**/golden*.json' | while read -r file; do
	line=$(shasum -a 256 "$file")
	if grep -qxF "$line" "$list"; then
		continue
	elif [[ $mode == record ]]; then
		echo "$line" >>"$list"
	else
		echo "$file is not in $list. Run \"make api\"." >&2
		exit 1
	fi
done
