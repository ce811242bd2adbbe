package hashkey_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/names"
)

func TestStampsListsEveryMarkersStamp(t *testing.T) {
	owner := names.MustParseID("App.example.com/shop/web")
	obj := &metav1.ObjectMeta{
		Namespace: "team", Name: "child",
		Labels: map[string]string{"e.example/overwritten": hashkey.Of(owner), "selector": hashkey.Of(owner)},
		Annotations: map[string]string{
			"a.example/valid":       "kinship:v1:stamp owner=App.example.com/shop/web child=team/child",
			"b.example/copied":      "kinship:v1:stamp owner=App.example.com/shop/web child=team/other",
			"c.example/cut":         "kinship:v1:stamp owner=App",
			"d.example/later":       "kinship:v2:stamp",
			"e.example/overwritten": "hello",
			"record":                "kinship:v1:record labels=a annotations=",
			"note":                  "hello",
		},
	}
	want := []hashkey.StampInfo{
		{Key: "a.example/valid", Owner: owner, Verdict: hashkey.Ours},
		{Key: "b.example/copied", Owner: owner, Verdict: hashkey.Cloned},
		{Key: "c.example/cut", Verdict: hashkey.Damaged},
		{Key: "d.example/later", Verdict: hashkey.Damaged},
		{Key: "e.example/overwritten", Verdict: hashkey.Damaged},
	}
	proptest.Equal(t, want, hashkey.Stamps(obj))
	proptest.Equal(t, want, hashkey.Stamps(proptest.Unstructured(obj)))
	for _, stamp := range want {
		marker := hashkey.MustNewMarker(stamp.Key)
		assert.Equal(t, stamp.Key, marker.Key())
		assert.Equal(t, stamp.Verdict, marker.Check(obj, owner), stamp.Key)
	}
}

func TestStampsTellsMalformedFromUnstamped(t *testing.T) {
	assert.Empty(t, hashkey.Stamps(&metav1.ObjectMeta{}))
	assert.Empty(t, hashkey.Stamps(nil))
	proptest.Equal(t, []hashkey.StampInfo{{Verdict: hashkey.Unknown}}, hashkey.Stamps(proptest.Malformed("annotations", "text")))
	assert.Empty(t, (*hashkey.Marker)(nil).Key())
}
