package labels_test

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/internal/proptest"
	kinlabels "github.com/kinship/kinship/labels"
)

const recordKey = "example.com/tracked"

var (
	tracker = kinlabels.MustNewTracker(recordKey)
	second  = kinlabels.MustNewTracker("example.com/second")
)

// trySync is Sync under the rules for every mutation.
func trySync(t require.TestingT, tr *kinlabels.Tracker, obj *metav1.ObjectMeta, labels, annotations m, opts ...kinlabels.SyncOption) (kinlabels.Diff, error) {
	var diffs []kinlabels.Diff
	_, err := proptest.Mutate(t, obj, func(obj metav1.Object) (bool, error) {
		diff, err := tr.Sync(obj, labels, annotations, opts...)
		diffs = append(diffs, diff)
		return diff.Changed(), err
	})
	equal(t, diffs[0], diffs[len(diffs)-1]) // the last is the Unstructured's
	return diffs[0], err
}

func sync(t require.TestingT, tr *kinlabels.Tracker, obj *metav1.ObjectMeta, labels, annotations m, opts ...kinlabels.SyncOption) kinlabels.Diff {
	diff, err := trySync(t, tr, obj, labels, annotations, opts...)
	require.NoError(t, err)
	return diff
}

func TestATrackerRemovesOnlyWhatItSet(t *testing.T) {
	obj := &metav1.ObjectMeta{Labels: m{"x": "1"}}
	equal(t, []string{"a", "b"}, sync(t, tracker, obj, m{"a": "1", "b": "1"}, m{"b": "1"}).Labels.Set)
	diff := sync(t, tracker, obj, m{"a": "2"}, m{"b": "1"})
	equal(t, kinlabels.Diff{Labels: kinlabels.Changes{Set: []string{"a"}, Removed: []string{"b"}}, RecordChanged: true}, diff)
	equal(t, m{"a": "2", "x": "1"}, obj.Labels)
	sync(t, tracker, obj, nil, nil)
	equal(t, &metav1.ObjectMeta{Labels: m{"x": "1"}}, obj) // no record is left
}

func TestSomebodyElsesKeyIsTakenOnlyOnRequest(t *testing.T) {
	for name, c := range map[string]struct {
		opt       kinlabels.SyncOption
		contested []string
		left      m
	}{
		"no option": {nil, []string{"team"}, m{"team": "mine", "tier": "db"}},
		"Adopt":     {kinlabels.Adopt(), []string{"team"}, m{"team": "mine"}},
		"Force":     {kinlabels.Force(), nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			obj := &metav1.ObjectMeta{Labels: m{"team": "mine", "tier": "db"}}
			equal(t, c.contested, sync(t, tracker, obj, m{"team": "blue", "tier": "db"}, nil, c.opt).Labels.Contested)
			sync(t, tracker, obj, nil, nil)
			equal(t, c.left, obj.Labels)
		})
	}
}

func TestOneSyncWithAdoptTakesOverAnotherLibrarysKeys(t *testing.T) {
	obj := &metav1.ObjectMeta{Labels: m{"changes": "1", "goes": "1", "users": "1"}}
	sync(t, tracker, obj, m{"changes": "1", "goes": "1"}, nil, kinlabels.Adopt())
	sync(t, tracker, obj, m{"changes": "2"}, nil)
	equal(t, m{"changes": "2", "users": "1"}, obj.Labels)
}

func TestAdoptingChangesOnlyTheRecord(t *testing.T) {
	obj := &metav1.ObjectMeta{Labels: m{"a": "1"}}
	equal(t, kinlabels.Diff{RecordChanged: true}, sync(t, tracker, obj, m{"a": "1"}, nil, kinlabels.Adopt()))
}

func TestProtectedLabelsAreSetAndNeverOverridden(t *testing.T) {
	obj := &metav1.ObjectMeta{Labels: m{"app": "drifted"}}
	opts := []kinlabels.SyncOption{kinlabels.Protect(m{"app": "web"}), kinlabels.Protect(m{"id": "1"})}
	for range 2 {
		equal(t, []string{"app"}, sync(t, tracker, obj, m{"app": "users", "id": "1"}, nil, opts...).Labels.Contested)
		equal(t, m{"app": "web", "id": "1"}, obj.Labels)
	}
	_, err := trySync(t, tracker, obj, nil, nil, kinlabels.Protect(m{"a": "b c"}))
	assert.ErrorIs(t, err, kinlabels.ErrInvalid)
}

func TestASharedKeyStaysUntilBothTrackersDropIt(t *testing.T) {
	obj := &metav1.ObjectMeta{}
	sync(t, tracker, obj, m{"a": "1"}, m{"a": "1"})
	sync(t, second, obj, m{"a": "1"}, m{"a": "1"}, kinlabels.Adopt())
	sync(t, tracker, obj, nil, nil)
	equal(t, []string{"1", "1"}, []string{obj.Labels["a"], obj.Annotations["a"]})
	sync(t, second, obj, nil, nil)
	equal(t, &metav1.ObjectMeta{}, obj)
}

func TestAForcedKeyIsNotTakenBack(t *testing.T) {
	obj := &metav1.ObjectMeta{}
	sync(t, tracker, obj, m{"a": "1"}, nil)
	sync(t, second, obj, m{"a": "2"}, nil, kinlabels.Force())
	equal(t, []string{"a"}, sync(t, tracker, obj, m{"a": "1"}, nil).Labels.Contested)
	equal(t, m{"a": "2"}, obj.Labels)
}

func TestMarksAreNeitherCopiedNorOverwritten(t *testing.T) {
	const stamp, record = "kinship:v1:stamp owner=A/a child=x", "kinship:v1:record labels=z annotations="
	have := &metav1.ObjectMeta{Labels: m{"owner": "key"}, Annotations: m{"owner": stamp, "other": record, "later": "kinship:v2:?"}}
	labels := m{"owner": "x", "parents": "key", "later": "x"}
	annotations := m{"owner": "x", "other": "x", "later": "x", "parents": stamp, "copied": record}

	obj := have.DeepCopy()
	changed, err := proptest.Mutate(t, obj, mergeInto(labels, annotations))
	require.NoError(t, err)
	assert.False(t, changed)

	annotations[recordKey] = "x"
	diff := sync(t, tracker, obj, labels, annotations, kinlabels.Force())
	equal(t, have, obj)
	equal(t, []string{"later", "owner"}, diff.Labels.Contested)
	equal(t, []string{recordKey, "later", "other", "owner"}, diff.Annotations.Contested)

	obj.Annotations[recordKey] = "kinship:v1:record labels=owner annotations=other,owner"
	sync(t, tracker, obj, nil, nil)
	equal(t, have, obj) // a record that lists marks removes none
}

func TestAnUnreadableRecordIsAnErrorUntilForced(t *testing.T) {
	for name, text := range map[string]string{
		"empty":          "",
		"no prefix":      "a,b",
		"not a record":   "kinship:v1:nonsense",
		"cut short":      "kinship:v1:record labels=a",
		"out of order":   "kinship:v1:record labels=b,a annotations=",
		"repeated key":   "kinship:v1:record labels=a,a annotations=",
		"trailing comma": "kinship:v1:record labels=a, annotations=",
		"invalid key":    "kinship:v1:record labels= annotations=a b",
	} {
		t.Run(name, func(t *testing.T) {
			obj := &metav1.ObjectMeta{Labels: m{"a": "1"}, Annotations: m{recordKey: text}}
			_, err := trySync(t, tracker, obj, m{"b": "1"}, nil, kinlabels.Adopt())
			require.ErrorIs(t, err, kinlabels.ErrRecord)
			assert.ErrorContains(t, err, recordKey)
			sync(t, tracker, obj, nil, nil, kinlabels.Force())
			equal(t, &metav1.ObjectMeta{Labels: m{"a": "1"}}, obj)
		})
	}
}

func TestForceRewritesNoStampAndNoLaterRecord(t *testing.T) {
	for text, cause := range map[string]string{"kinship:v2:record": "later release", "kinship:v10:": "later release", "kinship:v1:stamp x": "stamp"} {
		t.Run(text, func(t *testing.T) {
			_, err := trySync(t, tracker, &metav1.ObjectMeta{Annotations: m{recordKey: text}}, m{"b": "1"}, nil, kinlabels.Force())
			require.ErrorIs(t, err, kinlabels.ErrRecord)
			assert.ErrorContains(t, err, cause)
		})
	}
}

func TestABadTrackerIsRefused(t *testing.T) {
	_, err := kinlabels.NewTracker("a b")
	assert.ErrorIs(t, err, kinlabels.ErrInvalid)
	assert.Panics(t, func() { kinlabels.MustNewTracker("") })
	for _, tr := range []*kinlabels.Tracker{nil, {}} {
		_, err := trySync(t, tr, &metav1.ObjectMeta{}, m{"a": "1"}, nil)
		assert.ErrorIs(t, err, kinlabels.ErrInvalid)
	}
}

func TestGolden(t *testing.T) {
	golden := proptest.Golden[struct {
		Records []struct {
			Labels, Annotations []string
			Record              string
		}
	}](t)
	require.NotEmpty(t, golden.Records)
	entries := func(keys []string) m {
		all := m{}
		for _, k := range keys {
			all[k] = "v"
		}
		return all
	}
	for _, v := range golden.Records {
		obj := &metav1.ObjectMeta{}
		sync(t, tracker, obj, entries(v.Labels), entries(v.Annotations))
		equal(t, v.Record, obj.Annotations[recordKey])
		sync(t, tracker, obj, nil, nil)
		equal(t, &metav1.ObjectMeta{}, obj) // the record was read whole
	}
}

func FuzzRecord(f *testing.F) {
	f.Add("kinship:v1:record labels=a,b annotations=a")
	f.Add("kinship:v1:record labels= annotations=example.com/tracked")
	f.Add("kinship:v2:record")
	f.Fuzz(func(t *testing.T, text string) {
		labels := m{"a": "1", "foreign": "1"}
		obj := &metav1.ObjectMeta{Labels: maps.Clone(labels), Annotations: m{recordKey: text, "a": "1"}}
		diff, err := trySync(t, tracker, obj, m{"new": "1"}, nil)
		if err != nil {
			require.ErrorIs(t, err, kinlabels.ErrRecord)
			return
		}
		require.Equal(t, "kinship:v1:record labels=new annotations=", obj.Annotations[recordKey])
		for key := range labels {
			if _, ok := obj.Labels[key]; !ok {
				require.Contains(t, diff.Labels.Removed, key)
				require.Regexp(t, `^kinship:v1:record labels=(\S*,)?`+key+`[, ]`, text)
			}
		}
	})
}

func TestTwoTrackersThatProtectOneKeySettleAndReportIt(t *testing.T) {
	values := map[*kinlabels.Tracker]string{second: "sorts-first", tracker: "sorts-last"}
	for name, order := range map[string][]*kinlabels.Tracker{"winner first": {second, tracker}, "winner last": {tracker, second}} {
		t.Run(name, func(t *testing.T) {
			obj := &metav1.ObjectMeta{}
			pass := func(tr *kinlabels.Tracker) kinlabels.Diff {
				return sync(t, tr, obj, nil, nil, kinlabels.Protect(m{"app": values[tr]}))
			}
			pass(order[0])
			equal(t, []string{"app"}, pass(order[1]).Labels.Contested)
			pass(order[0])
			equal(t, kinlabels.Diff{Labels: kinlabels.Changes{Contested: []string{"app"}}}, pass(tracker))
			equal(t, kinlabels.Diff{}, pass(second))
			equal(t, m{"app": "sorts-first"}, obj.Labels)

			sync(t, second, obj, nil, nil)
			pass(tracker)
			equal(t, m{"app": "sorts-last"}, obj.Labels)
		})
	}
}

func TestAProtectedKeyWinsOverAnotherTrackersDesiredKey(t *testing.T) {
	for name, c := range map[string]struct{ protects, desires *kinlabels.Tracker }{
		"protector sorts first": {second, tracker},
		"protector sorts last":  {tracker, second},
	} {
		t.Run(name, func(t *testing.T) {
			obj := &metav1.ObjectMeta{}
			for range 2 {
				sync(t, c.desires, obj, m{"app": "users"}, nil)
				sync(t, c.protects, obj, nil, nil, kinlabels.Protect(m{"app": "web"}))
				equal(t, m{"app": "web"}, obj.Labels)
			}
			equal(t, kinlabels.Diff{Labels: kinlabels.Changes{Contested: []string{"app"}}}, sync(t, c.desires, obj, m{"app": "users"}, nil))
		})
	}
}

func TestAKeyThatTwoTrackersProtectAlikeIsRepaired(t *testing.T) {
	obj := &metav1.ObjectMeta{}
	for range 2 {
		obj.Labels = m{"app": "drifted"}
		sync(t, tracker, obj, nil, nil, kinlabels.Protect(m{"app": "web"}), kinlabels.Adopt())
		sync(t, second, obj, nil, nil, kinlabels.Protect(m{"app": "web"}), kinlabels.Adopt())
		equal(t, m{"app": "web"}, obj.Labels)
	}
}
