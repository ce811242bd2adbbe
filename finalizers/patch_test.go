package finalizers_test

import (
	"encoding/json"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/internal/proptest"
)

func TestAPatchHoldsOnlyFinalizersAndItsGuard(t *testing.T) {
	obj := &metav1.ObjectMeta{ResourceVersion: "7", UID: "u", Finalizers: []string{`quo"te`}, Annotations: map[string]string{"k": "v"}}
	before := obj.DeepCopy()
	patch, err := ours.AddPatch(obj)
	require.NoError(t, err)
	assert.Equal(t, types.MergePatchType, patch.Type)
	assert.JSONEq(t, `{"metadata":{"finalizers":["quo\"te","a.example/x"],"resourceVersion":"7","uid":"u"}}`, string(patch.Data))
	proptest.Equal(t, before, obj)

	patch, err = ours.RemovePatch(proptest.Unstructured(&metav1.ObjectMeta{ResourceVersion: "7", Finalizers: []string{x}}))
	require.NoError(t, err)
	assert.JSONEq(t, `{"metadata":{"finalizers":null,"resourceVersion":"7"}}`, string(patch.Data))
}

func TestAPatchIsNeverUnguarded(t *testing.T) {
	for _, version := range []string{"", "0", "00"} {
		_, err := ours.AddPatch(&metav1.ObjectMeta{ResourceVersion: version, UID: "u"})
		require.ErrorIs(t, err, finalizers.ErrInvalid)
		assert.ErrorContains(t, err, "no resourceVersion")
	}
}

// server applies merge patches as internal/testing/conformance shows that the real one does.
type server struct {
	metav1.ObjectMeta
	writes int
}

func (s *server) write() {
	s.writes++
	s.ResourceVersion = strconv.Itoa(s.writes)
}

func (s *server) patch(t *rapid.T, p *finalizers.Patch) (accepted bool) {
	next := metav1.PartialObjectMetadata{ObjectMeta: *s.DeepCopy()}
	require.NoError(t, json.Unmarshal(p.Data, &next))
	if next.ResourceVersion != s.ResourceVersion {
		return false
	}
	s.ObjectMeta = next.ObjectMeta
	s.write()
	return true
}

func TestControllersWithStaleReadsLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s server
		s.write()
		all := []finalizers.Finalizer{ours, finalizers.MustNew(y), finalizers.MustNew("c.example/z")}
		reads := []*metav1.ObjectMeta{s.DeepCopy(), s.DeepCopy(), s.DeepCopy()}
		var want []string
		controller := rapid.IntRange(0, len(all)-1)
		send := func(t *rapid.T, i int, add bool) (sent bool) {
			makePatch := all[i].RemovePatch
			if add {
				makePatch = all[i].AddPatch
			}
			p, err := makePatch(reads[i])
			require.NoError(t, err)
			if p != nil && s.patch(t, p) {
				if want = slices.DeleteFunc(want, func(n string) bool { return n == all[i].String() }); add {
					want = append(want, all[i].String())
				}
			}
			return p != nil
		}
		t.Repeat(map[string]func(*rapid.T){
			"read":  func(t *rapid.T) { reads[controller.Draw(t, "who")] = s.DeepCopy() },
			"stale": func(t *rapid.T) { send(t, controller.Draw(t, "who"), rapid.Bool().Draw(t, "add")) },
			"converge": func(t *rapid.T) {
				i, add := controller.Draw(t, "who"), rapid.Bool().Draw(t, "add")
				reads[i] = s.DeepCopy()
				send(t, i, add)
				require.Equal(t, add, all[i].In(&s))
				reads[i] = s.DeepCopy()
				require.False(t, send(t, i, add), "an idle pass sends nothing")
			},
			"user": func(*rapid.T) {
				want = append(want, "user.example/"+s.ResourceVersion)
				s.Finalizers = slices.Clone(want)
				s.write()
			},
			"": func(t *rapid.T) {
				require.True(t, slices.Equal(want, s.Finalizers), "want %q, got %q", want, s.Finalizers)
			},
		})
	})
}
