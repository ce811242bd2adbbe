package ownership_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/ownership"
	"github.com/kinship/kinship/ownership/ownershiptest"
)

// spoiled returns, by description, nil objects and copies of good with one malformed field.
func spoiled(good metav1.Object, fields map[string]any) map[string]metav1.Object {
	objs := map[string]metav1.Object{}
	for _, obj := range proptest.Nils() {
		objs[fmt.Sprintf("nil %T", obj)] = obj
	}
	for field, value := range fields {
		u := proptest.Unstructured(good)
		u.Object["metadata"].(map[string]any)[field] = value
		objs[field] = u
	}
	return objs
}

func badScalars() map[string]any {
	return map[string]any{"name": int64(42), "namespace": int64(42), "uid": int64(42), "resourceVersion": int64(42), "deletionTimestamp": "yesterday"}
}

func errOf[T any](_ T, err error) error { return err }

func TestAMalformedObjectIsAnError(t *testing.T) {
	fields := badScalars()
	fields["ownerReferences"] = []any{map[string]any{"controller": "true"}}
	global := &metav1.ObjectMeta{Name: "web", UID: "web-2"}
	r := ownership.NewResolver(ownershiptest.New())
	index := ownership.NewIndex[string](r)
	index.Set(policyOn(fleet, "a"))
	for name, obj := range spoiled(stored(ref("web", "web-2", &yes, &yes)), fields) {
		t.Run(name, func(t *testing.T) {
			for call, err := range map[string]error{
				"SetController": errOf(ownership.SetController(obj, global, kind)),
				"AddOwner":      errOf(ownership.AddOwner(obj, global, kind)),
				"RemoveOwner":   errOf(ownership.RemoveOwner(obj, global)),
				"RefsPatch":     errOf(ownership.RefsPatch(obj)),
				"Chain":         errOf(r.Chain(t.Context(), obj)),
				"Matches":       errOf(r.Matches(t.Context(), obj, deployment)),
				"Match":         errOf(index.Match(t.Context(), obj)),
			} {
				assert.ErrorIs(t, err, ownership.ErrInvalid, call)
			}
			assert.False(t, ownership.ControlledBy(obj, global))
			assert.Equal(t, ownership.Leave, ownership.Claim(obj, global, true))
		})
	}
}

func TestAMalformedOwnerIsAnError(t *testing.T) {
	child := stored(ref("web", "web-2", &yes, &yes))
	for name, bad := range spoiled(owner, badScalars()) {
		t.Run(name, func(t *testing.T) {
			r := ownership.NewResolver(returning(bad))
			for call, err := range map[string]error{
				"SetController":    errOf(ownership.SetController(stored(), bad, kind, adopt)),
				"AddOwner":         errOf(ownership.AddOwner(stored(), bad, kind, adopt)),
				"RemoveOwner":      errOf(ownership.RemoveOwner(child, bad)),
				"Confirm, given":   ownership.Confirm(t.Context(), returning(owner), bad, kind),
				"Confirm, as read": ownership.Confirm(t.Context(), returning(bad), owner, kind),
				"Matches":          errOf(r.Matches(t.Context(), child, deployment)),
				"ChainFrom":        errOf(r.ChainFrom(t.Context(), refTo(deployment, "v1"))),
			} {
				assert.ErrorIs(t, err, ownership.ErrInvalid, call)
			}
			assert.False(t, ownership.ControlledBy(child, bad))
			assert.Equal(t, ownership.Leave, ownership.Claim(stored(), bad, true))
		})
	}
}

func TestAnOwnersMalformedRefsCouldHideACycle(t *testing.T) {
	bad := spoiled(owner, map[string]any{"ownerReferences": "api"})["ownerReferences"]
	_, err := proptest.Mutate(t, stored(), control.to(bad, kind, adopt))
	assert.ErrorIs(t, err, ownership.ErrInvalid)
}

func TestAnObjectWithoutMetadataGetsItsRef(t *testing.T) {
	global := &metav1.ObjectMeta{Name: "web", UID: "web-2"}
	for name, obj := range proptest.WithoutMetadata() {
		t.Run(name, func(t *testing.T) {
			_, err := ownership.SetController(obj, global, kind)
			require.NoError(t, err)
			requireSame(t, refs{ref("web", "web-2", &yes, &yes)}, obj.GetOwnerReferences())
		})
	}
}
