package hashkey_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/names"
)

func TestAnUnwantedChildThatSomebodyElseHasIsLeft(t *testing.T) {
	const otherKey = "other.example/owner"
	stamped := func(key string, owner names.ID, name string) func(object) {
		return func(o object) {
			from := &metav1.ObjectMeta{Namespace: o.Namespace, Name: name}
			_, err := hashkey.MustNewMarker(key).Stamp(from, owner)
			require.NoError(t, err)
			o.Labels[key], o.Annotations[key] = from.Labels[key], from.Annotations[key]
		}
	}
	annotated := func(key, value string) func(object) { return func(o object) { o.Annotations[key] = value } }
	ref := func(apiVersion, kind, name string, controller bool) func(object) {
		return func(o object) {
			o.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: "u", Controller: ptr.To(controller)}}
		}
	}
	record := names.ID{Group: "kinship", Kind: "Retained", Name: hashkey.Of(us)}
	for name, c := range map[string]struct {
		namespace string
		edit      func(object)
		left      bool
	}{
		"another Marker's owner":           {"ns", stamped(otherKey, them, "x"), true},
		"the same owner under another key": {"ns", stamped(otherKey, us, "x"), true},
		"an unreadable stamp":              {"ns", annotated(otherKey, "kinship:v1:stamp ?"), true},
		"a later release's stamp":          {"ns", annotated(otherKey, "kinship:v2:stamp"), true},
		"a copied stamp":                   {"ns", stamped(otherKey, them, "y"), false},
		"a Tracker's record":               {"ns", annotated(otherKey, "kinship:v1:record labels=a annotations="), false},
		"a retained record":                {"ns", stamped(key+".retained", record, "x"), true},
		"a copied retained record":         {"ns", stamped(key+".retained", record, "y"), true},
		"an unreadable retained record":    {"ns", annotated(key+".retained", "yes"), true},
		"an unretained record":             {"ns", annotated(key+".unretained", hashkey.Of(us)), true},
		"a delete-first record":            {"ns", annotated(key+".delete-first", hashkey.Of(us)), false},
		"the owner's ref":                  {"shop", ref("example.com/v2", "App", "us", true), false},
		"another controller's ref":         {"shop", ref("example.com/v1", "App", "them", true), true},
		"another owner's plain ref":        {"shop", ref("example.com/v1", "App", "them", false), true},
		"a namesake in another group":      {"shop", ref("other.example/v1", "App", "us", true), true},
		"a namesake of another kind":       {"shop", ref("example.com/v1", "Job", "us", true), true},
		"a namesake in another namespace":  {"ns", ref("example.com/v1", "App", "us", true), true},
	} {
		t.Run(name, func(t *testing.T) {
			obj := &metav1.ObjectMeta{Namespace: c.namespace, Name: "x"}
			_, err := marker.Stamp(obj, us)
			require.NoError(t, err)
			c.edit(obj)
			if !c.left {
				proptest.Equal(t, hashkey.Plan[object]{Delete: []object{obj}, Remaining: 1}, hashkey.NewPlan(marker, us, nil, []object{obj}))
				return
			}
			proptest.Equal(t, hashkey.Plan[object]{Leave: []object{obj}, Remaining: 1}, hashkey.NewPlan(marker, us, nil, []object{obj}))
			_, err = marker.Unstamp(obj, us)
			require.NoError(t, err)
			assert.Zero(t, hashkey.NewPlan(marker, us, nil, []object{obj}), "once it is left")
		})
	}
}

func TestAClusterScopedOwnersRefIsItsOwnInAnyNamespace(t *testing.T) {
	node := names.MustParseID("Node/node-1")
	obj := child(t, marker, node, "x")
	obj.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: "node-1", UID: "u"}}
	assert.Len(t, hashkey.NewPlan(marker, node, nil, []object{obj}).Delete, 1)
}

func TestARetainedRecordIsFoundUnderAShortenedKey(t *testing.T) {
	long := strings.Repeat("a", 60)
	recordKey, err := names.LabelValue.Fit(long + ".retained")
	require.NoError(t, err)
	m := hashkey.MustNewMarker(long)
	obj := child(t, m, us, "x")
	obj.Annotations[recordKey] = "unreadable"
	assert.Len(t, hashkey.NewPlan(m, us, nil, []object{obj}).Leave, 1)
}

func TestAChildWithMalformedRefsIsNotDeleted(t *testing.T) {
	obj := proptest.Malformed("ownerReferences", "text")
	_, err := marker.Stamp(obj, us, hashkey.Adopt())
	require.NoError(t, err)
	assert.Len(t, hashkey.NewPlan(marker, us, nil, []metav1.Object{obj}).Leave, 1)
}
