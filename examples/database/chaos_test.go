//go:build cluster

package main

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

var (
	chaosTime = flag.Duration("chaos.time", 0, "how long the users of TestChaos act; 0 skips the test")
	chaosSeed = flag.Uint64("chaos.seed", 0, "seed of TestChaos; 0 draws one")
)

const chaosPause = 50 * time.Millisecond // between two acts

// TestChaos runs two replicas of the operator, as processes and without leader election. Users create, edit, clone and
// delete Databases and children, scale, edit the policies and lose passwords. The operator forgets Retain, or fails to build
// its children. Replicas are killed with SIGKILL, Databases are orphaned while none runs, and halfway through the API server
// restarts. Run it with "make chaos".
//
// The seed fixes the users' draws, but not the timing, so a failure prints what the users and the operator did.
func TestChaos(t *testing.T) {
	if *chaosTime <= 0 {
		t.Skip(`run "make chaos", or pass -chaos.time`)
	}
	seed := *chaosSeed
	if seed == 0 {
		seed = 1 + rand.Uint64N(1e9)
	}
	t.Logf("seed %d", seed)
	c := newChaos(t, seed)

	c.actFor(*chaosTime / 2)
	c.restartAPIServer()
	c.actFor(*chaosTime / 2)

	c.releaseHolds()
	c.mendFlaws()
	c.awaitSettled()
	c.deleteBlockers()
	c.awaitSettled()
	c.checkIdle()
	strays := c.checkStrays()
	c.findLeaks(strays)
	c.checkCleanExit(strays)
	c.report()
}

// chaos is one run. The proxies use its log, writes and ledger, and only the test's goroutine uses the rest.
type chaos struct {
	t        *testing.T
	rand     *rand.Rand
	log      *chaosLog
	writes   atomic.Int64 // by the replicas
	ledger   *ledger
	replicas [2]*replica

	namespaces []string
	tenants    []*tenant // all that there have been
	active     []*tenant // those that users still act on

	// What look saw last.
	objects map[chaosKey]*unstructured.Unstructured

	theirs    map[chaosKey]*unstructured.Unstructured  // users' objects, as they were made
	steady    map[types.UID]time.Time                  // since when a child has been wanted, with all its marks
	guarded   map[chaosKey]types.UID                   // children that must not be deleted
	orphaned  sets.Set[types.UID]                      // children that a user may have meant to outlive their owner
	data      map[types.UID]chaosKey                   // claims and passwords that only the ledger can excuse the loss of
	deadRefs  map[types.UID]time.Time                  // since when an object has had a ref to a Database that is gone
	leftOver  map[string][]string                      // by cause
	passwords map[types.UID]*unstructured.Unstructured // by claim: the Secret that its data knows
	usedBy    map[types.UID]types.UID                  // by claim: the last Database that was ready with it
	counts    map[string]int
	acts      int
}

func newChaos(t *testing.T, seed uint64) *chaos {
	c := &chaos{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), log: newChaosLog(t),
		theirs: map[chaosKey]*unstructured.Unstructured{}, steady: map[types.UID]time.Time{},
		guarded: map[chaosKey]types.UID{}, orphaned: sets.New[types.UID](), counts: map[string]int{},
		ledger: &ledger{}, data: map[types.UID]chaosKey{}, deadRefs: map[types.UID]time.Time{}, leftOver: map[string][]string{},
		passwords: map[types.UID]*unstructured.Unstructured{}, usedBy: map[types.UID]types.UID{},
	}
	for range 2 {
		namespace := controlplane.Namespace(t, admin)
		c.namespaces = append(c.namespaces, namespace)
		c.active = append(c.active, c.addTenant(namespace), c.addTenant(namespace), c.addTenant(namespace))
	}
	binary := buildFlawedOperator(t)
	for i := range c.replicas {
		name := fmt.Sprint("replica-", i)
		c.replicas[i] = newReplica(t, binary, name, startProxy(t,
			func(r *http.Request) { c.judgeDelete(name, r) },
			func(r *http.Response) { c.recordRead(name, r); c.recordWrite(name, r) }))
	}
	c.awaitCollector() // it may still be starting
	c.restartReplicas()
	return c
}

// addTenant numbers each namespace's tenants from 0, so that the same names are in both.
func (c *chaos) addTenant(namespace string) *tenant {
	neighbours := slices.DeleteFunc(slices.Clone(c.tenants), func(t *tenant) bool { return t.key.namespace != namespace })
	t := newTenant(c.t, namespace, fmt.Sprint("db-", len(neighbours)))
	c.tenants = append(c.tenants, t)
	return t
}

func (c *chaos) actFor(d time.Duration) {
	for n, end := d/chaosPause, time.Now().Add(d); n > 0 && time.Now().Before(end); n-- {
		c.look()
		// Many draws, such as an edit of a missing child, come to nothing.
		for before, draws := c.acts, 0; c.acts == before && draws < 10; draws++ {
			c.act()
		}
		time.Sleep(chaosPause)
	}
}

// note records an act.
func (c *chaos) note(act string, about ...any) {
	c.acts++
	c.counts[act]++
	c.log.add(append([]any{act}, about...)...)
}

func (c *chaos) killReplica() {
	r := chaosPick(c, c.replicas[:]...)
	// A replica that is killed before it works shows nothing.
	if r.isWorking() {
		c.note("kill -9 a replica", r.name)
		r.restart()
	}
}

func (c *chaos) restartReplicas() {
	for _, r := range c.replicas {
		r.restart()
	}
	for _, r := range c.replicas {
		r.awaitWorking()
	}
}

func (c *chaos) restartAPIServer() {
	for _, r := range c.replicas {
		r.awaitWorking() // a replica that starts without a server ends at once
	}
	c.note("restart the API server")
	controlplane.RestartAPIServer(c.t)
	c.awaitCollector()
	clear(c.steady) // a pass that began before the restart may still be retrying
	c.log.add("the garbage collector is back")
}

// awaitCollector gives the garbage collector an object of each kind to delete. Until it watches a kind, it can delete
// a new dependent after an orphaning delete, or miss the deletion of an owner that is created again.
func (c *chaos) awaitCollector() {
	var baits []client.Object
	t := newTenant(c.t, c.namespaces[0], "bait")
	for _, key := range append(t.places, t.job, t.password, chaosKey{databaseKind, t.key.namespace, "bait-database"}) {
		bait := key.usersObject()
		bait.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: "gone", UID: "gone"}})
		baits = append(baits, controlplane.Create(c.t, admin, bait))
	}
	controlplane.AwaitGone(c.t, admin, baits...)
}

func (c *chaos) report() {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c.counts)) {
		fmt.Fprintf(&text, "\n%6d  %s", c.counts[name], name)
	}
	fmt.Fprintf(&text, "\n%6d  checked: deletes of data, which DeleteData had to allow", c.ledger.judged.Load())
	for _, cause := range []string{overlooked, leakedChild, leakedData, leakedWitness} {
		fmt.Fprintf(&text, "\n%6d  %s", len(c.leftOver[cause]), cause)
		for _, name := range c.leftOver[cause] {
			fmt.Fprintf(&text, "\n          %s", name)
		}
	}
	c.t.Logf("%d acts, and %d writes by the operator:%s", c.acts, c.writes.Load(), &text)
	for _, count := range []string{guardedCount, retainedCount, passwordCount} {
		require.Positive(c.t, c.counts[count], "%s; run for longer", count)
	}
}
