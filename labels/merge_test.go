package labels_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/internal/proptest"
	kinlabels "github.com/kinship/kinship/labels"
)

func TestMain(m *testing.M) { proptest.Main(m) }

type m = map[string]string

func equal[T any](t require.TestingT, want, got T) {
	if h, ok := t.(interface{ Helper() }); ok {
		h.Helper()
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
		t.FailNow()
	}
}

func merged(current, desired m) m {
	all := m{}
	maps.Copy(all, current)
	maps.Copy(all, desired)
	return all
}

func TestMergeAndWithoutCopyOnlyWhenTheyChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		current, other := proptest.Map().Draw(t, "current"), proptest.Map().Draw(t, "other")
		before := []m{maps.Clone(current), maps.Clone(other)}
		check := func(want m, edit func(m) (m, bool)) {
			got, changed := edit(current)
			require.True(t, maps.Equal(want, got), "want %v, got %v", want, got)
			require.Equal(t, !maps.Equal(want, current), changed)
			require.Equal(t, !changed, reflect.ValueOf(got).Pointer() == reflect.ValueOf(current).Pointer())
			_, again := edit(got)
			require.False(t, again)
			if changed {
				got["scribble"] = "x"
			}
			equal(t, before, []m{current, other})
		}
		check(merged(current, other), func(c m) (m, bool) { return kinlabels.Merge(c, other) })
		rest := maps.Clone(current)
		maps.DeleteFunc(rest, func(k, _ string) bool { _, ok := other[k]; return ok })
		check(rest, func(c m) (m, bool) { return kinlabels.Without(c, slices.Sorted(maps.Keys(other))...) })
	})
}

func mergeInto(labels, annotations m) func(metav1.Object) (bool, error) {
	return func(obj metav1.Object) (bool, error) { return kinlabels.MergeInto(obj, labels, annotations) }
}

func TestMergeIntoKeepsOtherKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfN(proptest.Map(), 4, 4).Draw(t, "maps")
		obj := &metav1.ObjectMeta{Labels: all[0], Annotations: all[1]}
		_, err := proptest.Mutate(t, obj, mergeInto(all[2], all[3]))
		require.NoError(t, err)
		require.True(t, maps.Equal(merged(all[0], all[2]), obj.Labels))
		require.True(t, maps.Equal(merged(all[1], all[3]), obj.Annotations))
	})
}

func TestARestartMakesNoWriteAndNoAllocation(t *testing.T) {
	labels, annotations := m{"app": "web", "tier": "db"}, m{"example.com/note": "hello there"}
	obj := &metav1.ObjectMeta{Labels: m{"theirs": "1"}, Annotations: m{"deployment.kubernetes.io/revision": "3"}}
	protect := m{"app": "web"}
	_, err := tracker.Sync(obj, labels, annotations, kinlabels.Protect(protect))
	require.NoError(t, err)

	var a, b, c bool
	var diff kinlabels.Diff
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		_, a = kinlabels.Merge(obj.Labels, labels)
		b, _ = kinlabels.MergeInto(obj, labels, annotations)
		c, _ = kinlabels.MergeInto(obj, nil, nil)
		diff, err = tracker.Sync(obj, labels, annotations, kinlabels.Adopt(), kinlabels.Protect(protect))
	}))
	require.NoError(t, err)
	assert.False(t, a || b || c || diff.Changed())
	equal(t, "3", obj.Annotations["deployment.kubernetes.io/revision"])
}

// writers are the two ways to set entries, which validate alike.
func writers(labels, annotations m) map[string]func(metav1.Object) (bool, error) {
	return map[string]func(metav1.Object) (bool, error){
		"MergeInto": mergeInto(labels, annotations),
		"Sync": func(obj metav1.Object) (bool, error) {
			diff, err := tracker.Sync(obj, labels, annotations)
			return diff.Changed(), err
		},
	}
}

func TestABadEntryIsNamedAndNothingChanges(t *testing.T) {
	for cause, desired := range map[string][2]m{
		`label key "Ex.io/a": before the slash`: {{"ok": "1", "Ex.io/a": "", "z z": "", "y y": ""}, nil},
		`value "a/b" of label "k"`:              {{"k": "a/b"}, {"ok": "1"}},
		`it is 80 bytes long`:                   {{"k": strings.Repeat("a", 80)}, nil},
		`annotation key "a b"`:                  {{"ok": "1"}, {"a b": ""}},
		`annotation "k": it is not UTF-8`:       {nil, {"k": "\xff"}},
		`the limit is 262144`:                   {{"ok": "1"}, {"k": strings.Repeat("a", 256<<10)}},
	} {
		for name, write := range writers(desired[0], desired[1]) {
			t.Run(name+"/"+cause, func(t *testing.T) {
				_, err := proptest.Mutate(t, &metav1.ObjectMeta{Namespace: "shop", GenerateName: "web-"}, write)
				require.ErrorIs(t, err, kinlabels.ErrInvalid)
				assert.ErrorContains(t, err, cause)
				assert.ErrorContains(t, err, `"shop/web-*"`)
			})
		}
	}
}

func TestAnnotationsMayFillTheLimitExactly(t *testing.T) {
	changed, err := kinlabels.MergeInto(&metav1.ObjectMeta{}, nil, m{"Ex.io/a": strings.Repeat("a", 256<<10-7)})
	require.NoError(t, err)
	assert.True(t, changed)
}

func TestAMalformedUnstructuredLosesNothing(t *testing.T) {
	cases := map[string]*unstructured.Unstructured{
		`metadata.labels["a"] is a int64`:        proptest.Malformed("labels", map[string]any{"keep": "1", "a": int64(1), "b": true}),
		`metadata.annotations["a"] is a bool`:    proptest.Malformed("annotations", map[string]any{"a": true}),
		`metadata.labels is a []interface {}`:    proptest.Malformed("labels", []any{"a"}),
		`metadata is a string, not a map[string`: {Object: map[string]any{"metadata": "text"}},
	}
	maps.Copy(cases, proptest.MalformedScalars())
	for cause, obj := range cases {
		for name, write := range writers(m{"new": "1"}, m{"new": "1"}) {
			t.Run(name+"/"+cause, func(t *testing.T) {
				before := obj.DeepCopy()
				_, err := write(obj)
				require.ErrorIs(t, err, kinlabels.ErrInvalid)
				assert.ErrorContains(t, err, cause)
				equal(t, before, obj)
			})
		}
	}
}

func TestANilObjectIsAnError(t *testing.T) {
	for _, obj := range proptest.Nils() {
		for name, write := range writers(nil, nil) {
			t.Run(fmt.Sprintf("%s/%T", name, obj), func(t *testing.T) {
				_, err := write(obj)
				assert.ErrorIs(t, err, kinlabels.ErrInvalid)
			})
		}
	}
}

func TestAnUnstructuredWithoutMetadataGetsItsEntries(t *testing.T) {
	for name, write := range writers(m{"label": "1"}, m{"note": "1"}) {
		for shape, obj := range proptest.WithoutMetadata() {
			t.Run(name+"/"+shape, func(t *testing.T) {
				changed, err := write(obj)
				require.NoError(t, err)
				assert.True(t, changed)
				equal(t, m{"label": "1"}, obj.GetLabels())
				equal(t, "1", obj.GetAnnotations()["note"])
			})
		}
	}
}

func TestANullLabelIsEmptyAsOnTheServer(t *testing.T) {
	obj := proptest.Malformed("labels", map[string]any{"null": nil, "keep": "1"})
	_, err := kinlabels.MergeInto(obj, m{"new": "1"}, nil)
	require.NoError(t, err)
	equal(t, m{"null": "", "keep": "1", "new": "1"}, obj.GetLabels())
}
