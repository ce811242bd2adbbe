package finalizers_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/internal/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

// list draws short and long lists with duplicates, and spare capacity that holds data.
func list() *rapid.Generator[[]string] {
	name := rapid.Map(rapid.IntRange(0, 30), strconv.Itoa)
	full := rapid.OneOf(rapid.SliceOfN(name, 1, 5), rapid.SliceOfN(name, 25, 40))
	return rapid.OneOf(rapid.Map(full, func(l []string) []string { return l[:len(l)-1] }), rapid.Just[[]string](nil))
}

// checkListEdit checks what Merge and Without have in common, and returns the edited list.
func checkListEdit(t *rapid.T, current, other []string, edit func(current, other []string) ([]string, bool)) []string {
	whole := func() []string { return slices.Concat(current[:cap(current)], other[:cap(other)]) }
	before := whole()
	got, changed := edit(current, other)
	result := slices.Clone(got)
	require.Equal(t, !slices.Equal(current, got), changed)
	_, again := edit(got, other)
	require.False(t, again, "a second call changes nothing")
	if changed {
		clear(got[:cap(got)])
	} else {
		proptest.Equal(t, current, got, "nil stays nil")
		require.True(t, len(got) == 0 || &got[0] == &current[0], "a no-op returns current itself")
	}
	proptest.Equal(t, before, whole(), "the result shares memory with an argument")
	return result
}

func without(current, names []string) ([]string, bool) { return finalizers.Without(current, names...) }

func TestMergeKeepsCurrentAndAppendsEachNewNameOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		current, desired := list().Draw(t, "current"), list().Draw(t, "desired")
		got := checkListEdit(t, current, desired, finalizers.Merge)
		kept, added := got[:len(current)], got[len(current):]
		require.True(t, slices.Equal(current, kept), "current comes first")
		require.ElementsMatch(t, sets.New(desired...).Delete(current...).UnsortedList(), added)
		require.True(t, slices.IsSortedFunc(added, func(a, b string) int {
			return slices.Index(desired, a) - slices.Index(desired, b)
		}), "new names keep desired's order")
	})
}

// The test scatters the unwanted names through a list of others, so it knows the answer beforehand.
func TestWithoutLeavesExactlyTheOtherNames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		others, unwanted := list().Draw(t, "others"), list().Draw(t, "unwanted")
		for i := range others {
			others[i] = "other-" + others[i]
		}
		current := slices.Clone(others)
		for _, name := range unwanted[:rapid.IntRange(0, len(unwanted)).Draw(t, "present")] {
			current = slices.Insert(current, rapid.IntRange(0, len(current)).Draw(t, "at"), name)
		}
		got := checkListEdit(t, current, unwanted, without)
		require.True(t, slices.Equal(others, got), "want %q, got %q", others, got)
	})
}
