#!/usr/bin/env bash
# Usage: bench.sh peers|scale|children|cost|collisions COUNT
#
# Runs one part of the benchmarks and prints its tables. The raw results stay in .tools/bench.
# The part "cost" runs once, on the control plane in KUBEBUILDER_ASSETS, at PERCENT (100) of its size.
set -euo pipefail
cd "$(dirname "$0")/.."
part=${1:?a part} count=${2:?a count}
out=$PWD/.tools/bench
mkdir -p "$out"
benchmarks=internal/testing/benchmarks

benchstat() {
	(cd "$out" && go run golang.org/x/perf/cmd/benchstat@v0.0.0-20260908200009-22c9c6c9d4da "$@")
}

# measure FOLDER PATTERN BENCHTIME NAME writes the results to NAME.txt. It repeats the whole run, where
# -count would repeat each benchmark, so that the two sides of a ratio take turns and a noisy spell hits both.
measure() (
	cd "$1"
	go test -c -o "$out/$4.test"
	for _ in $(seq "$count"); do
		"$out/$4.test" -test.run '^$' -test.bench "$2" -test.benchtime "$3" -test.benchmem || break
	done >"$out/$4.txt"
	if [[ $(grep -c '^PASS' "$out/$4.txt") != "$count" ]] || ! grep -q '^Benchmark' "$out/$4.txt"; then
		tail -n 40 "$out/$4.txt" >&2
		echo "The benchmarks $2 in $1 failed, or there are none." >&2
		exit 1
	fi
)

case $part in
peers)
	measure $benchmarks ^BenchmarkPeer 300ms peers
	benchstat -col /impl peers.txt
	;;
scale)
	measure $benchmarks ^BenchmarkScale 1s scale
	benchstat -col /size scale.txt
	;;
children)
	measure $benchmarks ^BenchmarkChildren 1s children
	measure examples/database . 1s database
	benchstat -filter '.name:ChildrenIdle' -col /impl children.txt
	benchstat -filter '.name:ChildrenOptions' -col /impl children.txt
	benchstat -filter '.name:ChildrenGrowth' -col /size children.txt
	benchstat -filter '.name:ChildrenClaims /others:0' -col /size children.txt
	benchstat -filter '.name:ChildrenClaims /size:100' -col /others children.txt
	benchstat database.txt
	;;
cost)
	go test -C internal/testing/childrencluster -tags cluster -timeout 1h -run '^$' -bench ^BenchmarkCost -benchtime 1x \
		-cost.percent "${PERCENT:-100}" | tee "$out/cost.txt"
	;;
collisions)
	go test -C $benchmarks -run '^$' -bench ^BenchmarkCollisions -benchtime 1x
	;;
*)
	echo "There is no part named $part." >&2
	exit 1
	;;
esac
