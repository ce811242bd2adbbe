package ownership_test

import (
	"context"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

func TestMain(m *testing.M) { proptest.Main(m) }

type refs = []metav1.OwnerReference

var (
	replicaSet = names.MustParseID("ReplicaSet.apps/shop/web-1")
	deployment = names.MustParseID("Deployment.apps/shop/web")
	app        = names.MustParseID("App.example.com/shop/store")
	fleet      = names.MustParseID("Fleet.example.com/all")
	yes, no    = true, false

	kind  = deployment.GroupKind().WithVersion("v1")
	owner = &metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "web-2"}
	adopt = ownership.Adopt()
)

// fataler is a *testing.T or a *rapid.T.
type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func requireSame[T any](t fataler, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func idsOf(chain []ownership.Owner) (ids []names.ID) {
	for _, o := range chain {
		ids = append(ids, o.ID)
	}
	return ids
}

func in(namespace string, id names.ID) names.ID {
	id.Namespace = namespace
	return id
}

func refTo(id names.ID, version string) ownership.Ref {
	return ownership.Ref{Kind: id.GroupKind().WithVersion(version), Namespace: id.Namespace, Name: id.Name}
}

// ref returns a ref to a Deployment.
func ref(name, uid string, controller, block *bool) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "apps/v1", Kind: "Deployment", Name: name, UID: types.UID(uid), Controller: controller, BlockOwnerDeletion: block}
}

// stored returns an object as read from the server.
func stored(have ...metav1.OwnerReference) *metav1.ObjectMeta {
	return &metav1.ObjectMeta{Namespace: "shop", Name: "api", UID: "api", ResourceVersion: "1", OwnerReferences: have}
}

func terminating(obj *metav1.ObjectMeta) *metav1.ObjectMeta {
	obj = obj.DeepCopy()
	obj.DeletionTimestamp = &metav1.Time{Time: time.Unix(1e9, 0)}
	return obj
}

func returning(obj metav1.Object) ownership.Getter {
	return ownership.GetterFunc(func(context.Context, ownership.Ref) (metav1.Object, error) { return obj, nil })
}

func failing(err error) ownership.Getter {
	return ownership.GetterFunc(func(context.Context, ownership.Ref) (metav1.Object, error) { return nil, err })
}
