package ownership_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/ownership"
	"github.com/kinship/kinship/ownership/ownershiptest"
)

func TestConfirmPassesOnlyTheSameLivingOwner(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "web", errors.New("no"))
	for name, c := range map[string]struct {
		live ownership.Getter
		want error
	}{
		"there":        {returning(owner), nil},
		"edited since": {returning(&metav1.ObjectMeta{Namespace: "shop", UID: owner.UID, ResourceVersion: "9"}), nil},
		"deleted":      {ownershiptest.New(), ownership.ErrMissing},
		"re-created":   {returning(&metav1.ObjectMeta{Namespace: "shop", UID: "web-3"}), ownership.ErrReplaced},
		"terminating":  {returning(terminating(owner)), ownership.ErrTerminating},
		"forbidden":    {failing(forbidden), forbidden},
		"not served":   {failing(apierrors.NewNotFound(schema.GroupResource{}, "")), ownership.ErrUnknownKind},
		"no getter":    {(*ownershiptest.Cluster)(nil), ownership.ErrInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			err := ownership.Confirm(t.Context(), c.live, owner, kind)
			require.ErrorIs(t, err, c.want)
			assert.Equal(t, name == "deleted", errors.Is(err, ownership.ErrMissing))
			if err != nil {
				assert.ErrorContains(t, err, `"shop/web"`)
			}
		})
	}
}

func TestConfirmReadsNothingForBadArguments(t *testing.T) {
	live := ownershiptest.New(owner)
	for name, err := range map[string]error{
		"no UID":     ownership.Confirm(t.Context(), live, &metav1.ObjectMeta{Namespace: "shop", Name: "web"}, kind),
		"no name":    ownership.Confirm(t.Context(), live, &metav1.ObjectMeta{UID: "u"}, kind),
		"no kind":    ownership.Confirm(t.Context(), live, owner, schema.GroupVersionKind{}),
		"no context": ownership.Confirm(context.Context(nil), live, owner, kind),
	} {
		assert.ErrorIs(t, err, ownership.ErrInvalid, name)
	}
	assert.Zero(t, live.Reads())
}
