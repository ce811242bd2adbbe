#!/usr/bin/env bash
# Installs the last commit into new modules outside the checkout, in both ways
# that the README gives, with and without children. Each is vendored and built.
# It also installs the kubectl plugin, from a clone and from a git URL.
set -euo pipefail
cd "$(dirname "$0")/.."
module=$(go list -m)
dir=$(mktemp -d)
trap 'chmod -R u+w "$dir"; rm -r "$dir"' EXIT

fail() {
	echo "${install:-install-test}: $*" >&2
	exit 1
}

mkdir "$dir/kinship"
git archive HEAD | tar -x -C "$dir/kinship"
pinned=$(go list -C "$dir/kinship/children" -m -f '{{.Version}}' "$module")
git merge-base --is-ancestor "${pinned##*-}" HEAD ||
	fail "children requires $pinned, which is not in this history. Run \"make pin\", or \"git fetch --unshallow\"."
head=$(git rev-parse HEAD | cut -c-12)
git init -q --bare -b main "$dir/kinship.git"
git -C "$dir/kinship.git" fetch -q --update-shallow "$PWD" HEAD:refs/heads/main
want=$(go run -C "$dir/kinship/examples" ./quickstart)

# A module cache of its own keeps these unpublished versions out of the real one. With
# -trimpath, the build cache serves a dependency from whichever folder it was compiled in.
GOPROXY="file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)"
GOFLAGS="$(go env GOFLAGS) -trimpath"
export GOPROXY GOFLAGS GOMODCACHE="$dir/cache" GOWORK=off
export GOPRIVATE=$module GIT_ALLOW_PROTOCOL=file
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$dir/kinship.git.insteadOf" GIT_CONFIG_VALUE_0="https://$module"

quietly() { "$@" 2>"$dir/log" || { cat "$dir/log" >&2; exit 1; }; }

by_replace() {
	for path in "$@"; do
		go mod edit -require "$path@v0.0.0" -replace "$path=../kinship${path#"$module"}"
	done
}

by_git() {
	quietly go get "${@/%/@main}"
}

vendor() {
	quietly go mod tidy
	go mod vendor
}

import_children() {
	echo "package main; import (_ \"$module/children\"; _ \"$module/children/childrentest\")" >children.go
}

run_quickstart() {
	got=$(go run -mod=vendor .)
	diff <(echo "$want") <(echo "$got")
}

expect_commit() {
	version=$(go list -m -f '{{.Version}}' "$1")
	[[ $version == *"-$2" ]] || fail "$1 is at $version, not at commit $2"
}

# Each case gets the way to install as its argument.

root() {
	cp ../kinship/examples/quickstart/main.go .
	"$1" "$module"
	vendor
	if grep -E '^# (k8s.io/(api|client-go)|sigs.k8s.io/controller-runtime) ' vendor/modules.txt; then
		fail "a client library was vendored"
	fi
	run_quickstart
}

both() {
	cp ../kinship/examples/quickstart/main.go .
	import_children
	"$1" "$module" "$module/children"
	vendor
	if [[ $1 == by_git ]]; then
		expect_commit "$module" "$head"
		expect_commit "$module/children" "$head"
	fi
	run_quickstart
}

children_alone() {
	import_children
	"$1" "$module/children"
	vendor
	expect_commit "$module" "${pinned##*-}"
	go build -mod=vendor "$module/children/..." || fail "children needs a newer root than $pinned. Run \"make pin\"."
}

from_clone() { quietly go install -C ../kinship ./cmd/kubectl-kinship; }
from_git() { quietly go install "$module/cmd/kubectl-kinship@main"; }

plugin() {
	export GOBIN=$PWD
	"$1"
	[[ $(./kubectl-kinship -h) == "usage: kubectl kinship "* ]] || fail "the help does not name kubectl kinship"
	got=$(./kubectl-kinship <../kinship/examples/inspect/shop.yaml)
	example=$(go run -C ../kinship/examples ./inspect)
	diff <(echo "$example") <(echo "$got")
}

for install in "root by_replace" "root by_git" "both by_replace" "both by_git" "children_alone by_git" \
	"plugin from_clone" "plugin from_git"; do (
	mkdir "$dir/${install/ /_}"
	cd "$dir/${install/ /_}"
	quietly go mod init example.com/user
	$install
	echo "$install: ok"
) done
