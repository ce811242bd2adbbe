package ownership_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

func TestACacheOfOneKindAnswersOnlyForThatKind(t *testing.T) {
	type Deployment struct{ metav1.PartialObjectMetadata } // shows its kind, but not its group
	declared := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: *owner}
	typed := &Deployment{metav1.PartialObjectMetadata{ObjectMeta: *owner}}
	storeOf := func(obj metav1.Object) ownership.Getter { return ownership.FromStore(store{"shop/web": obj}) }
	lacking := func(resource string) ownership.Getter {
		return listerOf[metav1.Object](nil, apierrors.NewNotFound(schema.GroupResource{Group: "apps", Resource: resource}, "web"))
	}
	absent, otherKind, otherGroup := deployment, deployment, deployment
	absent.Name, otherKind.Kind, otherGroup.Group = "absent", "StatefulSet", "example.com"
	unknown := ownership.ErrUnknownKind

	for name, c := range map[string]struct {
		getter ownership.Getter
		id     names.ID
		uid    types.UID
		want   error
	}{
		"store, absent":                      {storeOf(declared), absent, "u", ownership.ErrMissing},
		"store, replaced":                    {storeOf(declared), deployment, "u", ownership.ErrReplaced},
		"store, another kind":                {storeOf(declared), replicaSet, "u", unknown},
		"store, a namesake of another kind":  {storeOf(declared), otherKind, "u", unknown},
		"store, a namesake in another group": {storeOf(declared), otherGroup, "u", unknown},
		"store, a namesake without a UID":    {storeOf(typed), otherKind, "", unknown},
		"store, no group shown, absent":      {storeOf(typed), absent, "u", unknown},
		"store, no kind shown, the same UID": {storeOf(owner), deployment, owner.UID, nil},
		"store, no kind shown, no UID":       {storeOf(owner), deployment, "", nil},
		"store, no kind shown, another UID":  {storeOf(owner), deployment, "u", unknown},
		"store, empty":                       {ownership.FromStore(store{}), deployment, "u", unknown},
		"typed lister, absent":               {lacking("deployment"), deployment, "u", ownership.ErrMissing},
		"generic lister, absent":             {lacking("deployments"), deployment, "u", ownership.ErrMissing},
		"lister, another kind":               {lacking("deployment"), replicaSet, "u", unknown},
		"lister, another group":              {lacking("deployment"), otherGroup, "u", unknown},
		"lister, a namesake of another kind": {listerOf(typed, nil), otherKind, "u", unknown},
	} {
		ref := refTo(c.id, "v1")
		ref.UID = c.uid
		_, err := ownership.NewResolver(c.getter).ChainFrom(t.Context(), ref)
		assert.ErrorIs(t, err, c.want, name)
		assert.Equal(t, errors.Is(c.want, ownership.ErrMissing), errors.Is(err, ownership.ErrMissing), name)
	}
}
