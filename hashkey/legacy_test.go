package hashkey_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/names"
)

// initial is a scheme under which us and them collide.
func initial() hashkey.Legacy {
	return hashkey.Legacy{
		Label:  "old",
		Hash:   func(owner names.ID) string { return owner.Namespace[:1] },
		Verify: func(obj metav1.Object, owner names.ID) bool { return obj.GetAnnotations()["old"] == owner.Name },
		Mark:   func(obj metav1.Object, owner names.ID) { obj.GetAnnotations()["old"] = owner.Name },
	}
}

func migrating(edits ...func(*hashkey.Legacy)) (*hashkey.Marker, error) {
	old := initial()
	for _, edit := range edits {
		edit(&old)
	}
	return hashkey.NewMarker(key, hashkey.WithLegacy(old))
}

var withLegacy = hashkey.MustNewMarker(key, hashkey.WithLegacy(initial()))

func oldChild(owner names.ID, name string) object {
	return &metav1.ObjectMeta{
		Namespace: "ns", Name: name, ResourceVersion: "1",
		Labels: map[string]string{"old": "s"}, Annotations: map[string]string{"old": owner.Name},
	}
}

func TestALegacyMarkCountsOnlyOnceVerified(t *testing.T) {
	s := storeOf(oldChild(us, "a"), oldChild(them, "b"), child(t, withLegacy, us, "c"), child(t, marker, us, "d"))
	found, err := hashkey.Find(t.Context(), withLegacy, us, s.list)
	require.NoError(t, err)
	proptest.Equal(t, []string{"a", "c", "d"}, namesOf(found))

	assert.Equal(t, hashkey.Foreign, withLegacy.Check(s["b"], us))
	_, err = proptest.Mutate(t, s["b"], stamp(withLegacy, us, hashkey.Adopt()))
	assert.ErrorContains(t, err, "another owner's legacy label")
	assert.Equal(t, hashkey.Damaged, withLegacy.Check(edited(s["a"], func(o object) { o.Labels["old"] = "unlisted" }), us))
	assert.Equal(t, hashkey.Damaged, withLegacy.Check(edited(s["c"], func(o object) { o.Annotations = nil }), us))
	assert.Equal(t, hashkey.Unmarked, withLegacy.Check(edited(s["a"], func(o object) { o.Labels = nil }), us))
}

func TestMigrationKeepsOldMarksUntilTheLastStep(t *testing.T) {
	obj := oldChild(us, "a")
	_, err := proptest.Mutate(t, obj, stamp(withLegacy, us))
	require.NoError(t, err)
	proptest.Equal(t, map[string]string{"old": "s", key: hashkey.Of(us)}, obj.Labels)
	proptest.Equal(t, child(t, withLegacy, us, "a"), obj, "a new child gets the same marks")

	released := obj.DeepCopy()
	_, err = proptest.Mutate(t, released, unstamp(withLegacy, us))
	require.NoError(t, err)
	assert.Empty(t, released.Labels)

	for _, obj := range []object{obj, oldChild(us, "a"), {Name: "new"}} {
		_, err = proptest.Mutate(t, obj, stamp(withLegacy, us, hashkey.DropLegacy()))
		require.NoError(t, err)
		proptest.Equal(t, map[string]string{key: hashkey.Of(us)}, obj.Labels)
		changed, err := proptest.Mutate(t, obj, stamp(withLegacy, us))
		require.NoError(t, err)
		assert.False(t, changed, "the old label does not come back")
	}
}

func TestAStampOutranksALegacyMark(t *testing.T) {
	obj := child(t, marker, them, "a")
	obj.Labels["old"], obj.Annotations["old"] = "s", us.Name
	assert.Equal(t, hashkey.Foreign, withLegacy.Check(obj, us))
	assert.Equal(t, hashkey.Ours, withLegacy.Check(obj, them))
	assert.Equal(t, hashkey.Cloned, withLegacy.Check(edited(child(t, withLegacy, us, "a"), func(o object) { o.Name = "copy" }), us))
}

func TestAChildKnownOnlyByALegacyMarkIsSuspectUnlessPruned(t *testing.T) {
	s := storeOf(oldChild(us, "a"), oldChild(us, "b"), oldChild(them, "c"))
	proptest.Equal(t, hashkey.Plan[object]{Keep: []object{s["a"]}, Suspect: []object{s["b"]}, Remaining: 2}, s.plan(t, withLegacy, us, "a"))
	pruning, err := migrating(func(l *hashkey.Legacy) { l.Prune, l.Mark = true, nil })
	require.NoError(t, err)
	proptest.Equal(t, hashkey.Plan[object]{Keep: []object{s["a"]}, Delete: []object{s["b"]}, Remaining: 2}, s.plan(t, pruning, us, "a"))
	assert.NotContains(t, child(t, pruning, us, "d").Labels, "old", "there is no Mark")
}

func TestAnotherOwnersLegacyLabelIsKeptAndPreventsPruning(t *testing.T) {
	ours, theirs := initial(), initial()
	ours.Prune = true
	theirs.Label, theirs.Hash = "other", func(owner names.ID) string { return owner.Name }
	theirs.Verify = func(_ metav1.Object, owner names.ID) bool { return owner == them }
	m := hashkey.MustNewMarker(key, hashkey.WithLegacy(ours), hashkey.WithLegacy(theirs))
	shared := edited(oldChild(us, "a"), func(o object) { o.Labels["other"] = them.Name })
	proptest.Equal(t, []object{shared}, storeOf(shared).plan(t, m, us).Suspect)
	_, err := m.Unstamp(shared, us)
	require.NoError(t, err)
	proptest.Equal(t, map[string]string{"other": them.Name}, shared.Labels)
}

func TestAChildThatMigratesBetweenTwoListsIsFound(t *testing.T) {
	s, lists := store{"a": oldChild(us, "a")}, 0
	twice := hashkey.MustNewMarker(key, hashkey.WithLegacy(initial()), hashkey.WithLegacy(initial()))
	found, err := hashkey.Find(t.Context(), twice, us, func(ctx context.Context, selector labels.Selector) ([]object, error) {
		defer func() { lists++; s["a"] = child(t, marker, us, "a") }()
		return s.list(ctx, selector)
	})
	require.NoError(t, err)
	proptest.Equal(t, []object{s["a"]}, found)
	assert.Equal(t, 2, lists, "one selector is listed once")
}

func TestWithAnUnknownHashVerifyAloneFindsChildren(t *testing.T) {
	m, err := migrating(func(l *hashkey.Legacy) { l.Hash = func(names.ID) string { return hashkey.UnknownHash } })
	require.NoError(t, err)
	s := storeOf(oldChild(us, "a"), oldChild(them, "b"), child(t, withLegacy, us, "c"), child(t, withLegacy, them, "d"))
	have, err := hashkey.Gather(t.Context(), m, us, nil, s.list, nil)
	require.NoError(t, err)
	proptest.Equal(t, []string{"a", "b", "c"}, namesOf(have), "another owner's stamped child is not even listed")
	proptest.Equal(t, hashkey.Plan[object]{Suspect: []object{s["a"]}, Delete: []object{s["c"]}, Remaining: 2}, hashkey.NewPlan(m, us, nil, have))

	_, err = proptest.Mutate(t, s["a"], stamp(m, us))
	require.NoError(t, err)
	assert.Equal(t, "s", s["a"].Labels["old"])

	_, err = proptest.Mutate(t, &metav1.ObjectMeta{Name: "new"}, stamp(m, us))
	assert.ErrorIs(t, err, hashkey.ErrUnknownHash)
	assert.NotErrorIs(t, err, hashkey.ErrInvalid, "a retry may succeed")
}

func TestABadSchemeIsRefusedAndChangesNothing(t *testing.T) {
	for cause, edit := range map[string]func(*hashkey.Legacy){
		"legacy label":         func(l *hashkey.Legacy) { l.Label = "" },
		"choose a new key":     func(l *hashkey.Legacy) { l.Label = key },
		"both Hash and Verify": func(l *hashkey.Legacy) { l.Verify = nil },
		`returned "a/b"`:       func(l *hashkey.Legacy) { l.Hash = func(names.ID) string { return "a/b" } },
		"256 KiB": func(l *hashkey.Legacy) {
			l.Mark = func(obj metav1.Object, _ names.ID) { obj.GetAnnotations()["big"] = strings.Repeat("a", 256<<10) }
		},
	} {
		m, err := migrating(edit)
		if err == nil {
			_, err = proptest.Mutate(t, &metav1.ObjectMeta{Name: "x", Annotations: map[string]string{"a": "1"}}, stamp(m, us))
		}
		require.ErrorIs(t, err, hashkey.ErrInvalid, cause)
		assert.ErrorContains(t, err, cause)
	}
}
