package labels_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kinship/kinship/internal/proptest"
	kinlabels "github.com/kinship/kinship/labels"
)

// heldKey is stored in clusters, so it must never change.
const heldKey = "example.com/tracked.kinship-held"

func labelRecord(keys string) string { return "kinship:v1:record labels=" + keys + " annotations=" }

// workload is the metadata of a Deployment and of its pod template.
type workload struct{ Holder, Template metav1.ObjectMeta }

func (w *workload) clone() *workload { return &workload{*w.Holder.DeepCopy(), *w.Template.DeepCopy()} }

// sync syncs the template's labels. It also checks that no map is written to, that
// Changed is true to what happened, and that a second call changes nothing.
func (w *workload) sync(t require.TestingT, tr *kinlabels.Tracker, labels m, opts ...kinlabels.SyncOption) kinlabels.Diff {
	before, shared := w.clone(), *w
	opts = append(opts, kinlabels.RecordOn(&w.Holder))
	diff, err := tr.Sync(&w.Template, labels, nil, opts...)
	require.NoError(t, err)
	equal(t, before, &shared)
	require.Equal(t, !cmp.Equal(before, w), diff.Changed())
	again, err := tr.Sync(&w.Template, labels, nil, opts...)
	require.NoError(t, err)
	require.False(t, again.Changed(), "the second call")
	return diff
}

func TestMovingATemplateToATrackerRestartsNoPod(t *testing.T) {
	for name, template := range map[string]metav1.ObjectMeta{
		"never tracked":           {Labels: m{"a": "1", "b": "1"}},
		"record on the template":  {Labels: m{"a": "1", "b": "1"}, Annotations: m{recordKey: labelRecord("a,b")}},
		"record of only one key":  {Labels: m{"a": "1", "b": "1"}, Annotations: m{recordKey: labelRecord("b")}},
		"record of an absent key": {Labels: m{"a": "1", "b": "1"}, Annotations: m{recordKey: labelRecord("a,gone")}},
	} {
		t.Run(name, func(t *testing.T) {
			w, labels := &workload{Template: *template.DeepCopy()}, m{"a": "1", "b": "1"}
			equal(t, kinlabels.Diff{RecordChanged: true}, w.sync(t, tracker, labels, kinlabels.Adopt()))
			equal(t, &workload{metav1.ObjectMeta{Annotations: m{heldKey: labelRecord("a,b")}}, template}, w)
			assert.Zero(t, testing.AllocsPerRun(10, func() {
				_, _ = tracker.Sync(&w.Template, labels, nil, kinlabels.RecordOn(&w.Holder), kinlabels.Protect(labels))
			}), "allocations of an idle call")
		})
	}
}

func TestARecordOnTheTemplateCountsAndGoesWithTheNextRollout(t *testing.T) {
	w := &workload{
		Holder: metav1.ObjectMeta{Annotations: m{heldKey: labelRecord("a,c")}},
		Template: metav1.ObjectMeta{
			Labels:      m{"a": "1", "b": "1", "c": "1", "theirs": "1"},
			Annotations: m{"note": "1", recordKey: "kinship:v1:record labels=b annotations=note"},
		},
	}
	equal(t, kinlabels.Diff{
		Labels:        kinlabels.Changes{Removed: []string{"b", "c"}},
		Annotations:   kinlabels.Changes{Removed: []string{"note"}},
		RecordChanged: true,
	}, w.sync(t, tracker, m{"a": "1"}))
	equal(t, &workload{
		Holder:   metav1.ObjectMeta{Annotations: m{heldKey: labelRecord("a")}},
		Template: metav1.ObjectMeta{Labels: m{"a": "1", "theirs": "1"}},
	}, w)
}

func TestTheHoldersOwnKeysAreKeptApartFromTheTemplates(t *testing.T) {
	for name, own := range map[string]*kinlabels.Tracker{"same Tracker": tracker, "another Tracker": second} {
		t.Run(name, func(t *testing.T) {
			w := &workload{metav1.ObjectMeta{Labels: m{"pods": "users"}}, metav1.ObjectMeta{Labels: m{"top": "users"}}}
			for _, value := range []string{"1", "2"} {
				assert.Empty(t, sync(t, own, &w.Holder, m{"both": value, "top": value}, nil).Labels.Contested)
				assert.Empty(t, w.sync(t, tracker, m{"both": value, "pods": value}).Labels.Contested)
			}
			sync(t, own, &w.Holder, nil, nil)
			w.sync(t, tracker, nil)
			equal(t, &workload{metav1.ObjectMeta{Labels: m{"pods": "users"}}, metav1.ObjectMeta{Labels: m{"top": "users"}}}, w)
		})
	}
}

func TestAKeyThatAnotherTrackerRecordedForTheTemplateStays(t *testing.T) {
	for name, w := range map[string]*workload{
		"record on the holder":   {Holder: metav1.ObjectMeta{Annotations: m{"example.com/second.kinship-held": labelRecord("a")}}},
		"record on the template": {Template: metav1.ObjectMeta{Annotations: m{"example.com/second": labelRecord("a")}}},
	} {
		t.Run(name, func(t *testing.T) {
			w.sync(t, tracker, m{"a": "1"})
			w.sync(t, tracker, nil)
			equal(t, m{"a": "1"}, w.Template.Labels)
			w.sync(t, second, nil)
			equal(t, &workload{}, w)
		})
	}
}

func TestASharedKeyGoesAlthoughBothOldRecordsStillListIt(t *testing.T) {
	w := &workload{Template: metav1.ObjectMeta{
		Labels:      m{"a": "1"},
		Annotations: m{recordKey: labelRecord("a"), "example.com/second": labelRecord("a")},
	}}
	equal(t, kinlabels.Diff{RecordChanged: true}, w.sync(t, tracker, nil))
	equal(t, []string{"a"}, w.sync(t, second, nil).Labels.Removed)
}

func TestAnObjectThatIsItsOwnHolderKeepsAnOrdinaryRecord(t *testing.T) {
	typed, empty, content := &metav1.PartialObjectMetadata{}, &unstructured.Unstructured{}, map[string]any{"kind": "Widget"}
	for name, c := range map[string]struct{ obj, holder metav1.Object }{
		"typed, and its ObjectMeta": {typed, &typed.ObjectMeta},
		"empty Unstructured":        {empty, empty},
		"Unstructureds of one map":  {&unstructured.Unstructured{Object: content}, &unstructured.Unstructured{Object: content}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := tracker.Sync(c.obj, nil, m{"a": "1"}, kinlabels.RecordOn(c.holder))
			require.NoError(t, err)
			equal(t, m{"a": "1", recordKey: "kinship:v1:record labels= annotations=a"}, c.obj.GetAnnotations())
		})
	}
}

func TestAnUnstructuredHoldsTheRecordOfItsOwnTemplate(t *testing.T) {
	template := map[string]any{}
	holder := &unstructured.Unstructured{Object: map[string]any{"template": template}}
	_, err := tracker.Sync(&unstructured.Unstructured{Object: template}, m{"a": "1"}, nil, kinlabels.RecordOn(holder))
	require.NoError(t, err)
	equal(t, map[string]any{
		"metadata": map[string]any{"annotations": map[string]any{heldKey: labelRecord("a")}},
		"template": map[string]any{"metadata": map[string]any{"labels": map[string]any{"a": "1"}}},
	}, holder.Object)
}

func TestAnErrorLeavesTheTemplateAndTheHolderUntouched(t *testing.T) {
	full := strings.Repeat("a", 256<<10-3)
	for name, c := range map[string]struct {
		key              string
		holder, template m
		want             error
		cause            string
	}{
		"full holder":             {recordKey, m{"big": full}, nil, kinlabels.ErrInvalid, `"web": invalid argument: its annotations`},
		"full template":           {recordKey, nil, m{"big": full}, kinlabels.ErrInvalid, "its annotations"},
		"bad record on holder":    {recordKey, m{heldKey: "x"}, nil, kinlabels.ErrRecord, heldKey},
		"bad record on template":  {recordKey, nil, m{recordKey: "x"}, kinlabels.ErrRecord, recordKey},
		"later record on holder":  {recordKey, m{heldKey: "kinship:v2:"}, nil, kinlabels.ErrRecord, "later release"},
		"key too long for holder": {"example.com/" + strings.Repeat("k", 51), nil, nil, kinlabels.ErrInvalid, "shorter record key"},
	} {
		t.Run(name, func(t *testing.T) {
			w := &workload{metav1.ObjectMeta{Name: "web", Annotations: c.holder}, metav1.ObjectMeta{Annotations: c.template}}
			before := w.clone()
			_, err := kinlabels.MustNewTracker(c.key).Sync(&w.Template, m{"a": "1"}, m{"a": "1"}, kinlabels.RecordOn(&w.Holder))
			require.ErrorIs(t, err, c.want)
			assert.ErrorContains(t, err, c.cause)
			equal(t, before, w)
		})
	}
}

func TestForceRewritesAnUnreadableRecordWithoutARollout(t *testing.T) {
	template := metav1.ObjectMeta{Labels: m{"a": "1"}, Annotations: m{recordKey: "x"}}
	w := &workload{metav1.ObjectMeta{Annotations: m{heldKey: "x"}}, *template.DeepCopy()}
	w.sync(t, tracker, m{"a": "1"}, kinlabels.Force())
	equal(t, &workload{metav1.ObjectMeta{Annotations: m{heldKey: labelRecord("a")}}, template}, w)
}

func TestABadHolderIsRefused(t *testing.T) {
	cases := map[string][]kinlabels.SyncOption{
		"malformed":   {kinlabels.RecordOn(proptest.Malformed("annotations", "x"))},
		"two holders": {kinlabels.RecordOn(&metav1.ObjectMeta{}), kinlabels.RecordOn(&metav1.ObjectMeta{})},
	}
	for _, holder := range proptest.Nils() {
		cases[fmt.Sprintf("nil %T", holder)] = []kinlabels.SyncOption{kinlabels.RecordOn(holder)}
	}
	for name, opts := range cases {
		t.Run(name, func(t *testing.T) {
			_, err := trySync(t, tracker, &metav1.ObjectMeta{}, m{"a": "1"}, nil, opts...)
			require.ErrorIs(t, err, kinlabels.ErrInvalid)
			assert.ErrorContains(t, err, "RecordOn")
		})
	}
}

func TestAHolderNeedsNoMetadata(t *testing.T) {
	for name, holder := range proptest.WithoutMetadata() {
		t.Run(name, func(t *testing.T) {
			_, err := tracker.Sync(&metav1.ObjectMeta{}, m{"a": "1"}, nil, kinlabels.RecordOn(holder))
			require.NoError(t, err)
			equal(t, m{heldKey: labelRecord("a")}, holder.GetAnnotations())
		})
	}
}

func TestAChildInheritsNoHeldRecord(t *testing.T) {
	w := &workload{}
	w.sync(t, tracker, m{"a": "1"})
	assert.Empty(t, kinlabels.Inherit(w.Holder.Annotations))
}
