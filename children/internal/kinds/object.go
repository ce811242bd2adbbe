package kinds

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/names"
)

// Object is an object that was read. It may be the cache's own, so copy it before changing it.
type Object struct {
	client.Object
	Kind *Kind
}

// With pairs an object with its Kind.
func (k *Kind) With(obj client.Object) Object { return Object{obj, k} }

// ID returns the object's ID.
func (o Object) ID() names.ID { return o.Kind.IDOf(o.Object) }

// Stale is the error for a child that has changed or gone since it was read.
func Stale(id names.ID) error {
	return apierrors.NewConflict(schema.GroupResource{Group: id.Group, Resource: id.Kind}, id.Name,
		errors.New("the child has changed or gone since it was read; reconcile its owner again"))
}
