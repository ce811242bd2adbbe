#!/usr/bin/env bash
# Usage: golden.sh RELEASE
#
# Fails if a file of golden vectors that the commit RELEASE has was changed or deleted. It may be moved.
set -euo pipefail
cd "$(dirname "$0")/.."

changed=$(git diff --name-status --find-renames=100% --diff-filter=DMT "${1:?the last release}" -- ':(glob)**/testdata/**/golden*.json')
if [[ -n $changed ]]; then
	echo "$changed" >&2
	echo "Clusters hold what these vectors describe. Restore them, and put new vectors in a new file." >&2
	exit 1
fi
