// Package crosspackage tests what only shows when several packages act on one object.
package crosspackage

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/proptest"
	kinlabels "github.com/kinship/kinship/labels"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

func TestMain(m *testing.M) { proptest.Main(m) }

var (
	marker      = hashkey.MustNewMarker("example.com/owner")
	tracker     = kinlabels.MustNewTracker("example.com/tracked")
	grandparent = names.MustParseID("App.example.com/shop/store")
	parentID    = names.MustParseID("ConfigMap/shop/web")
)

func TestInheritingFromAMarkedParentCorruptsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Inherit can't tell a custom hash's label from a user's.
		m := rapid.SampledFrom([]*hashkey.Marker{
			marker, hashkey.MustNewMarker("example.com/owner", hashkey.WithHash(func(id names.ID) string { return id.Name })),
		}).Draw(t, "marker")
		parent := &metav1.ObjectMeta{Namespace: "shop", Name: "web"}
		_, err := m.Stamp(parent, grandparent)
		require.NoError(t, err)
		_, err = tracker.Sync(parent, map[string]string{"team": "blue"}, map[string]string{"note": "hi"})
		require.NoError(t, err)

		wantLabels, wantAnnotations := parent.Labels, parent.Annotations
		if rapid.Bool().Draw(t, "filtered") {
			wantLabels, wantAnnotations = kinlabels.Inherit(wantLabels), kinlabels.Inherit(wantAnnotations)
		}
		steps := []func(metav1.Object) (bool, error){
			func(o metav1.Object) (bool, error) { return m.Stamp(o, parentID) },
			func(o metav1.Object) (bool, error) { return kinlabels.MergeInto(o, wantLabels, wantAnnotations) },
			func(o metav1.Object) (bool, error) {
				diff, err := tracker.Sync(o, wantLabels, wantAnnotations, kinlabels.Force())
				return diff.Changed(), err
			},
		}
		child := &metav1.ObjectMeta{Namespace: "other", Name: "web"}
		for pass := range 3 {
			for _, step := range rapid.Permutation(steps).Draw(t, "order") {
				changed, err := proptest.Mutate(t, child, step)
				require.NoError(t, err)
				require.False(t, changed && pass == 2, "it converges")
			}
			require.Equal(t, hashkey.Ours, m.Check(child, parentID))
			require.True(t, m.Selector(parentID).Matches(labels.Set(child.Labels)))
		}
		require.Equal(t, "kinship:v1:record labels=team annotations=note", child.Annotations["example.com/tracked"])
	})
}

func TestInheritDropsAnotherControllersMarks(t *testing.T) {
	source := &metav1.ObjectMeta{Namespace: "shop", Name: "web"}
	_, err := hashkey.MustNewMarker("other.example/owner").Stamp(source, grandparent)
	require.NoError(t, err)
	_, err = kinlabels.MustNewTracker("other.example/tracked").Sync(source, map[string]string{"team": "blue"}, nil)
	require.NoError(t, err)

	proptest.Equal(t, map[string]string{"team": "blue"}, kinlabels.Inherit(source.Labels))
	assert.Empty(t, kinlabels.Inherit(source.Annotations))
}

func TestEachPackageAddsAndRemovesOnlyItsOwnPart(t *testing.T) {
	finalizer := finalizers.MustNew("example.com/cleanup")
	parent, kind := &metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "1"}, parentID.GroupKind().WithVersion("v1")
	sync := func(want map[string]string) func(metav1.Object) (bool, error) {
		return func(o metav1.Object) (bool, error) {
			diff, err := tracker.Sync(o, want, want)
			return diff.Changed(), err
		}
	}
	parts := map[string]struct {
		add, remove func(metav1.Object) (bool, error)
		in          func(metav1.Object) bool
	}{
		"finalizer": {finalizer.Add, func(o metav1.Object) (bool, error) { return finalizer.Remove(o), nil }, finalizer.In},
		"stamp": {
			func(o metav1.Object) (bool, error) { return marker.Stamp(o, parentID) },
			func(o metav1.Object) (bool, error) { return marker.Unstamp(o, parentID) },
			func(o metav1.Object) bool { return marker.Check(o, parentID) == hashkey.Ours },
		},
		"controller": {
			func(o metav1.Object) (bool, error) { return ownership.SetController(o, parent, kind) },
			func(o metav1.Object) (bool, error) { return ownership.RemoveOwner(o, parent) },
			func(o metav1.Object) bool { return ownership.ControlledBy(o, parent) },
		},
		"tracked keys": {
			sync(map[string]string{"team": "blue"}), sync(nil),
			func(o metav1.Object) bool { return o.GetLabels()["team"] == "blue" },
		},
	}
	theirs := &metav1.ObjectMeta{
		Namespace: "shop", Name: "child",
		Labels: map[string]string{"user": "1"}, Annotations: map[string]string{"user": "1"},
		Finalizers:      []string{"backup.example/hold"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: "other", UID: "2"}},
	}
	rapid.Check(t, func(t *rapid.T) {
		obj, present := theirs.DeepCopy(), map[string]bool{}
		for _, name := range rapid.SliceOf(rapid.SampledFrom(slices.Sorted(maps.Keys(parts)))).Draw(t, "toggled") {
			step := parts[name].add
			if present[name] {
				step = parts[name].remove
			}
			_, err := proptest.Mutate(t, obj, step)
			require.NoError(t, err)
			present[name] = !present[name]
			for other, part := range parts {
				require.Equal(t, present[other], part.in(obj), "%s, after toggling %s", other, name)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(parts)) {
			_, err := proptest.Mutate(t, obj, parts[name].remove)
			require.NoError(t, err)
		}
		proptest.Equal(t, theirs, obj)
	})
}

func TestAStampIsNoPermissionToSetAController(t *testing.T) {
	child := &metav1.ObjectMeta{Namespace: "shop", Name: "child"}
	_, err := marker.Stamp(child, parentID)
	require.NoError(t, err)
	child.ResourceVersion = "1"
	parent, kind := &metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "new"}, parentID.GroupKind().WithVersion("v1")

	_, err = ownership.SetController(child, parent, kind)
	assert.ErrorIs(t, err, ownership.ErrNotOwned)
}

func TestALongOwnerNameFitsALabelAndStaysWholeInTheStamp(t *testing.T) {
	owner := parentID
	for len(owner.Name) < 80 {
		owner.Name += "-long"
	}
	value, err := names.LabelValue.Fit(owner.Name)
	require.NoError(t, err)
	child := &metav1.ObjectMeta{Name: "child"}
	_, err = kinlabels.MergeInto(child, map[string]string{"owner": value}, nil)
	require.NoError(t, err)
	_, err = marker.Stamp(child, owner)
	require.NoError(t, err)
	got, _ := marker.Owner(child)
	assert.Equal(t, owner, got)
}
