package hierarchy_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership/hierarchy"
)

func TestMain(m *testing.M) { proptest.Main(m) }

var (
	secret  = schema.GroupKind{Kind: "Secret"}
	role    = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "Role"}
	deleted = &metav1.Time{Time: time.Unix(1e9, 0)}
	both    = map[schema.GroupKind]hierarchy.Mode{secret: hierarchy.Propagate, role: hierarchy.Propagate}
)

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func object(namespace, name string) *metav1.ObjectMeta {
	return &metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func in(namespace string, id names.ID) names.ID {
	id.Namespace = namespace
	return id
}

// chain returns a Forest with each namespace under the one before it.
func chain(t *testing.T, mode hierarchy.Mode, namespaces []string, opts ...hierarchy.Option) *hierarchy.Forest {
	f := hierarchy.New(opts...)
	f.SetMode(secret, mode)
	f.SetMode(role, mode)
	for i := 1; i < len(namespaces); i++ {
		require.NoError(t, f.SetParent(namespaces[i], namespaces[i-1]))
	}
	return f
}

func addSecrets(f *hierarchy.Forest, namespaces ...string) {
	for _, namespace := range namespaces {
		f.SetSource(secret, object(namespace, "x"))
	}
}

// pairs gives conflicts as "source's namespace>victim's namespace".
func pairs(t *testing.T, err error) (all []string) {
	for _, c := range conflictsOf(t, err) {
		all = append(all, c.Source.Namespace+">"+c.Overwritten.Namespace)
	}
	return all
}

var three = []string{"root", "middle", "leaf"}

func TestTheDenialCoversEveryKindAndIsCapped(t *testing.T) {
	f := chain(t, hierarchy.Remove, three)
	for _, namespace := range []string{"root", "leaf"} {
		f.SetSource(secret, object(namespace, "tls"))
		f.SetSource(role, object(namespace, "a\nb"))
	}
	assert.EqualError(t, f.CheckModes(both), `this change would overwrite users' objects:
Secret:
  "tls" in namespace "root" would overwrite the one in "leaf"
Role.rbac.authorization.k8s.io:
  "a\nb" in namespace "root" would overwrite the one in "leaf"
Rename or delete one object of each pair, then try again.`)

	for i := range 1000 {
		f.SetSource(secret, object("root", strconv.Itoa(i)))
		f.SetSource(secret, object("leaf", strconv.Itoa(i)))
	}
	err := f.CheckModes(both)
	assert.Len(t, conflictsOf(t, err), 1002)
	assert.ErrorContains(t, err, "\nand 982 more\nRename")
	assert.Equal(t, 20, strings.Count(err.Error(), "would overwrite the one"))
}

func TestTheFilterIsAskedAboutEachRealDestination(t *testing.T) {
	skipMiddle := hierarchy.WithFilter(func(_ schema.GroupKind, _ metav1.Object, to hierarchy.Destination) bool {
		return to.Namespace != "middle"
	})
	want := []string{"root>leaf"}

	f := chain(t, hierarchy.Remove, three, skipMiddle)
	addSecrets(f, three...)
	equal(t, want, pairs(t, f.CheckModes(both)))

	f = chain(t, hierarchy.Propagate, three[1:], skipMiddle)
	addSecrets(f, three...)
	equal(t, want, pairs(t, f.CheckParent("middle", "root")))

	f = chain(t, hierarchy.Propagate, three, skipMiddle, nil, hierarchy.WithFilter(nil))
	addSecrets(f, three[1:]...)
	equal(t, want, pairs(t, f.CheckSource(secret, object("root", "x"))))
}

func TestAFilterSeesTheAncestorsAfterTheChange(t *testing.T) {
	var seen [][]string
	f := chain(t, hierarchy.Propagate, three, hierarchy.WithFilter(func(_ schema.GroupKind, _ metav1.Object, to hierarchy.Destination) bool {
		seen = append(seen, slices.Collect(to.Ancestors()))
		for parent := range to.Ancestors() {
			return parent == "middle"
		}
		return false
	}))
	addSecrets(f, "middle", "leaf")
	assert.NoError(t, f.CheckParent("middle", "unseen"))
	equal(t, [][]string{{"middle", "unseen"}, {"middle", "root"}}, seen)
	assert.Empty(t, slices.Collect(hierarchy.Destination{}.Ancestors()))
}

func TestASourceWithFinalizersOverwritesNothingAndTheNextIsBlamed(t *testing.T) {
	held := object("root", "x")
	held.Finalizers = []string{"example.com/hold"}
	f := chain(t, hierarchy.Remove, three)
	addSecrets(f, "middle", "leaf")
	f.SetSource(secret, held)
	equal(t, []string{"middle>leaf"}, pairs(t, f.CheckModes(both)))

	f.SetMode(secret, hierarchy.Propagate)
	assert.NoError(t, f.CheckSource(secret, proptest.Unstructured(held)))
	equal(t, []string{"root>leaf", "root>middle"}, pairs(t, f.CheckSource(secret, object("root", "x"))))
	held = held.DeepCopy()
	held.Finalizers, held.DeletionTimestamp = nil, deleted
	assert.NoError(t, f.CheckSource(secret, held), "removing the last finalizer completes a deletion")
}

func TestAStandingConflictBlocksNeitherOtherChangesNorItsRepair(t *testing.T) {
	f := chain(t, hierarchy.Propagate, three)
	addSecrets(f, three...)
	assert.NoError(t, f.CheckModes(both))
	assert.NoError(t, f.CheckParent("root", "above"))
	assert.NoError(t, f.CheckParent("middle", ""))
	assert.NoError(t, f.CheckParent("leaf", "root"))
	for _, namespace := range three {
		assert.NoError(t, f.CheckSource(secret, object(namespace, "x")))
	}
}

func TestAChainTenThousandDeep(t *testing.T) {
	var all []string
	for i := range 10_000 {
		all = append(all, fmt.Sprintf("n%04d", i))
	}
	f := chain(t, hierarchy.Remove, all)
	addSecrets(f, all...)
	assert.Len(t, conflictsOf(t, f.CheckModes(both)), 9999)

	f.SetMode(role, hierarchy.Propagate)
	f.SetSource(role, object("n0000", "r"))
	f.SetSource(role, object("n5000", "r"))
	equal(t, []string{"n0000>n9999"}, pairs(t, f.CheckSource(role, object("n9999", "r"))))

	err := f.SetParent("n0000", "n9999")
	require.ErrorIs(t, err, hierarchy.ErrCycle)
	assert.Regexp(t, `: "n0000" -> "n9999" -> "n9998" .* -> \(9981 more\) -> .* "n0001" -> "n0000"$`, err.Error())

	f.DeleteNamespace("n0001")
	source, _ := f.SourceFor(names.IDOf(role, object("n9999", "r")))
	assert.Equal(t, "n5000", source.Namespace)
	equal(t, []string{"n0000>n5000"}, pairs(t, f.CheckParent("n0002", "n0000")))
}

func TestAReCreatedNamespaceHasItsChildrenAgain(t *testing.T) {
	f := chain(t, hierarchy.Propagate, three)
	addSecrets(f, "middle", "leaf")
	f.DeleteNamespace("middle")
	assert.NoError(t, f.CheckSource(secret, object("root", "x")), "the deleted namespace has no parent and no source")
	equal(t, []string{"middle>leaf"}, pairs(t, f.CheckSource(secret, object("middle", "x"))))

	addSecrets(f, "root")
	equal(t, []string{"root>leaf"}, pairs(t, f.CheckParent("middle", "root")))
	assert.ErrorIs(t, f.CheckParent("middle", "leaf"), hierarchy.ErrCycle)
}

func TestIgnoreForgetsSourcesWhateverTheModeWas(t *testing.T) {
	for _, was := range []hierarchy.Mode{hierarchy.Ignore, hierarchy.Remove, hierarchy.Propagate, hierarchy.OptIn} {
		t.Run(was.String(), func(t *testing.T) {
			f := chain(t, was, three)
			addSecrets(f, three...)
			f.SetMode(secret, hierarchy.Ignore)
			f.SetMode(secret, hierarchy.Remove)
			assert.NoError(t, f.CheckModes(map[schema.GroupKind]hierarchy.Mode{secret: hierarchy.Propagate}))
		})
	}
}

func TestSourcesMayArriveBeforeTheirMode(t *testing.T) {
	f := chain(t, hierarchy.Ignore, three)
	addSecrets(f, "root", "leaf")
	f.SetMode(secret, hierarchy.Remove)
	equal(t, []string{"root>leaf"}, pairs(t, f.CheckModes(map[schema.GroupKind]hierarchy.Mode{secret: hierarchy.Propagate})))
}

func TestAChangeOfModeReportsWhatItNewlyOverwrites(t *testing.T) {
	onlyLeafOptsIn := hierarchy.WithFilter(func(_ schema.GroupKind, _ metav1.Object, to hierarchy.Destination) bool {
		return to.Mode() == hierarchy.Propagate || to.Namespace == "leaf"
	})
	for name, c := range map[string]struct {
		from, to hierarchy.Mode
		filter   hierarchy.Option
		want     []string
	}{
		"Remove to OptIn":               {hierarchy.Remove, hierarchy.OptIn, onlyLeafOptsIn, []string{"root>leaf"}},
		"OptIn to Propagate":            {hierarchy.OptIn, hierarchy.Propagate, onlyLeafOptsIn, []string{"root>middle"}},
		"Propagate to OptIn":            {hierarchy.Propagate, hierarchy.OptIn, onlyLeafOptsIn, nil},
		"Remove to OptIn, no filter":    {hierarchy.Remove, hierarchy.OptIn, nil, nil},
		"OptIn to Propagate, no filter": {hierarchy.OptIn, hierarchy.Propagate, nil, []string{"root>leaf", "root>middle"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := chain(t, c.from, three, c.filter)
			addSecrets(f, three...)
			equal(t, c.want, pairs(t, f.CheckModes(map[schema.GroupKind]hierarchy.Mode{secret: c.to})))
		})
	}
	assert.ErrorIs(t, hierarchy.New().CheckModes(map[schema.GroupKind]hierarchy.Mode{secret: hierarchy.OptIn}), hierarchy.ErrUntracked)
}

func TestOptInWithoutAFilterCopiesNothing(t *testing.T) {
	f := chain(t, hierarchy.OptIn, three[1:])
	addSecrets(f, "root", "leaf")
	_, ok := f.SourceFor(names.IDOf(secret, object("leaf", "x")))
	assert.False(t, ok)
	assert.NoError(t, f.CheckParent("middle", "root"))
	assert.NoError(t, f.CheckSource(secret, object("middle", "x")))
}

// Bytes allocated stand in for work, since they don't depend on the machine's load.
func TestADeepChainCostsLittleMoreThanItsLength(t *testing.T) {
	for name, arrange := range map[string]func([]int){
		"top down":  slices.Sort[[]int],
		"bottom up": func(order []int) { slices.Sort(order); slices.Reverse(order) },
		"shuffled":  func([]int) {},
	} {
		t.Run(name, func(t *testing.T) {
			allocated := func(n int) uint64 {
				order := rand.New(rand.NewPCG(1, 2)).Perm(n)
				arrange(order)
				var start, end runtime.MemStats
				runtime.ReadMemStats(&start)
				f := chain(t, hierarchy.Remove, nil)
				for _, i := range order {
					require.NoError(t, f.SetParent(strconv.Itoa(i+1), strconv.Itoa(i)))
					addSecrets(f, strconv.Itoa(i))
					f.SetSource(secret, object(strconv.Itoa(i), strconv.Itoa(i)))
				}
				require.Len(t, conflictsOf(t, f.CheckModes(both)), n-1)
				runtime.ReadMemStats(&end)
				return end.TotalAlloc - start.TotalAlloc
			}
			assert.Less(t, allocated(10_000), 20*allocated(1000))
		})
	}
}

func TestChecksRunBesideUpdates(t *testing.T) {
	f := chain(t, hierarchy.Propagate, three)
	addSecrets(f, "root")
	var wg sync.WaitGroup
	for i := range 4 {
		wg.Add(1)
		go func() {
			defer wg.Done()
			namespace := strconv.Itoa(i)
			for range 200 {
				addSecrets(f, namespace)
				assert.Error(t, f.CheckParent(namespace, "leaf"))
				assert.NoError(t, f.SetParent(namespace, "leaf"))
				f.DeleteSource(names.IDOf(secret, object(namespace, "x")))
				assert.Error(t, f.CheckSource(secret, object(namespace, "x")))
				assert.NoError(t, f.CheckModes(both))
				f.DeleteNamespace(namespace)
			}
		}()
	}
	wg.Wait()
}

func TestBadInputIsAnErrorOrIgnored(t *testing.T) {
	bad := map[string]metav1.Object{
		"no namespace":         object("", "x"),
		"no name":              object("a", ""),
		"malformed finalizers": proptest.Malformed("finalizers", "text"),
	}
	for _, obj := range proptest.Nils() {
		bad[fmt.Sprintf("nil %T", obj)] = obj
	}
	for field, obj := range proptest.MalformedScalars() {
		bad["malformed "+field] = obj
	}
	for name, obj := range proptest.WithoutMetadata() {
		bad[name] = obj
	}
	for _, f := range []*hierarchy.Forest{nil, {}} {
		f.SetMode(secret, 7)
		f.DeleteNamespace("a")
		f.DeleteSource(names.ID{})
		_, ok := f.SourceFor(names.ID{})
		assert.False(t, ok)
		assert.ErrorIs(t, f.SetParent("", "a"), hierarchy.ErrInvalid)
		assert.ErrorIs(t, f.CheckParent("", "a"), hierarchy.ErrInvalid)
		assert.ErrorIs(t, f.CheckModes(map[schema.GroupKind]hierarchy.Mode{secret: 7}), hierarchy.ErrInvalid)
		for name, obj := range bad {
			f.SetSource(secret, obj)
			assert.ErrorIs(t, f.CheckSource(secret, obj), hierarchy.ErrInvalid, name)
		}
	}
	assert.ErrorContains(t, hierarchy.New().CheckModes(both), `"Role.rbac.authorization.k8s.io", "Secret": the type is ignored`)
	assert.Equal(t, "Remove OptIn <nil>", fmt.Sprint(hierarchy.Remove, hierarchy.OptIn, (*hierarchy.ConflictError)(nil)))
}
