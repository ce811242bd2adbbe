package children

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/names"
)

// cluster is the clients of one cluster.
type cluster struct {
	client client.Client
	live   client.Reader
}

// object is an object that was read. It may be the cache's own, so copy it before changing it.
type object struct {
	client.Object
	kind *kind
}

func (o object) id() names.ID { return o.kind.idOf(o.Object) }

// get returns nil if there is no such object.
func get(ctx context.Context, from client.Reader, k *kind, id names.ID) (client.Object, error) {
	obj := k.newObject()
	err := from.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, obj)
	if err == nil {
		return k.withKind(obj), nil
	}
	if client.IgnoreNotFound(err) == nil {
		return nil, nil
	}
	return nil, fmt.Errorf("can't read %s: %w", id, err)
}

func list(ctx context.Context, from client.Reader, k *kind, opts ...client.ListOption) (objs []client.Object, err error) {
	list := clone(k.list)
	if err := from.List(ctx, list, opts...); err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		objs = append(objs, k.withKind(item.(client.Object)))
		return nil
	})
	return objs, err
}
