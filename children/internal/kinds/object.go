package kinds

import (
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
