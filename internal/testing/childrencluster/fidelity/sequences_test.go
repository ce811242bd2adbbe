package fidelity

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"github.com/kinship/kinship/children/childrentest"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

var (
	firstSeed = flag.Uint64("seed", 1, "seed of the first sequence")
	sequences = flag.Uint64("sequences", 12, "number of sequences")
)

const (
	steps    = 40
	patience = 10 * time.Second // for the real collector to do what the Cluster's has done
)

func TestRandomSequences(t *testing.T) {
	var counts tally
	var cutShort atomic.Uint64
	t.Cleanup(func() {
		t.Logf("%d sequences, of which %d were cut short; %s", *sequences, cutShort.Load(), &counts)
		if cutShort.Load() > 2+*sequences/10 {
			t.Error("too many sequences were cut short for races to be the cause")
		}
	})
	for seed := *firstSeed; seed < *firstSeed+*sequences; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			defer func() {
				if t.Skipped() {
					cutShort.Add(1)
				}
			}()
			runSequence(t, seed, &counts)
		})
	}
}

func runSequence(t *testing.T, seed uint64, counts *tally) {
	ctx := t.Context()
	home, away := controlplane.Namespace(t, admin), controlplane.Namespace(t, admin)
	slots := []slot{
		{configMap, home, "a"}, {configMap, home, "b"}, {configMap, away, "a"}, {budget, home, "a"},
		{widget, home, "a"}, {widget, home, "b"}, {fleet, "", home}, {clusterRole, "", home},
	}
	cluster := childrentest.New(admin.Scheme(), definitions...)
	model := user{&side{cluster, slots, []state{{}}}, rand.New(rand.NewPCG(seed, 0))}
	actual := user{&side{admin, slots, []state{{}}}, rand.New(rand.NewPCG(seed, 0))}
	var log strings.Builder

	awaitCollector(t, slots) // it may take longer than patience to start
	for step := 1; step <= steps; step++ {
		modelWrite, actualWrite := model.draw(), actual.draw()
		if strings.HasPrefix(actualWrite.verb, "delete") {
			awaitCollector(t, slots)
		}
		modelErr, actualErr := modelWrite.send(ctx), actualWrite.send(ctx)
		fmt.Fprintf(&log, "%d. %s %s: %s %s\n", step, modelWrite.verb, modelWrite.at, outcome(actualErr), modelWrite.text)
		if !sameOutcome(modelErr, actualErr) {
			t.Fatalf("the errors differ\nreal:    %s %v\nCluster: %s %v\n%s", outcome(actualErr), actualErr, outcome(modelErr), modelErr, &log)
		}
		written := must(model.read(ctx))
		require.NoError(t, cluster.Collect(ctx))
		collected := must(model.read(ctx))
		counts.add(modelWrite.verb, outcome(actualErr), !reflect.DeepEqual(written, collected))

		if step == steps {
			awaitCollector(t, slots)
		}
		now, diff := awaitState(t, actual.side, model.describe(collected))
		if diff != "" {
			if reason := whyOrderMatters(model.now(), written, collected); reason != "" {
				t.Skipf("the collectors part ways at step %d, as they may: %s", step, reason)
			}
			if at := actualWrite.at; onlyTimesDiffer(actual.now()[at], now[at]) {
				t.Skipf("step %d changed only a time in managedFields, which the Cluster doesn't keep", step)
			}
			t.Fatalf("the objects differ (-real +Cluster):\n%s\n%s", diff, &log)
		}
		model.history, actual.history = append(model.history, collected), append(actual.history, now)
	}
}

// awaitState reads s until it is as described, and otherwise returns the difference.
func awaitState(t *testing.T, s *side, want map[string]any) (now state, diff string) {
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		now, err := s.read(t.Context())
		require.NoError(t, err)
		if got := s.describe(now); reflect.DeepEqual(got, want) || time.Now().After(deadline) {
			return now, cmp.Diff(got, want)
		}
		for _, u := range now {
			if isWaiting(u) {
				wake(t, u)
			}
		}
	}
}

// A tally counts what the sequences have compared.
type tally struct {
	sync.Mutex
	verbs, codes      map[string]int
	writes, collected int
}

func (c *tally) add(verb, outcome string, collected bool) {
	c.Lock()
	defer c.Unlock()
	if c.verbs == nil {
		c.verbs, c.codes = map[string]int{}, map[string]int{}
	}
	c.writes++
	c.verbs[verb]++
	code, _, _ := strings.Cut(outcome, " [")
	c.codes[code]++
	if collected {
		c.collected++
	}
}

func (c *tally) String() string {
	text := fmt.Sprintf("%d writes, of which %d gave the collector work", c.writes, c.collected)
	for _, counts := range []map[string]int{c.verbs, c.codes} {
		for _, key := range slices.Sorted(maps.Keys(counts)) {
			text += fmt.Sprintf("\n%6d %s", counts[key], key)
		}
	}
	return text
}
