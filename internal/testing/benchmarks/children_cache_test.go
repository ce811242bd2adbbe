package benchmarks

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/children/childrentest"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

var childMarker = hashkey.MustNewMarker("example.com/owner")

// settled is a manager whose informer cache holds owners' children as they should
// be. It has no server, so a pass that sends any request fails.
type settled struct {
	owners []client.Object
	client client.Client
	set    *children.Set
}

var workloadKinds = []client.Object{&corev1.ConfigMap{}, &corev1.Service{}, &appsv1.StatefulSet{}}

func newSet(b *testing.B, c client.Client, live client.Reader, kinds []client.Object) *children.Set {
	set, err := children.New(children.Config{
		Owner: &corev1.ServiceAccount{}, Kinds: kinds,
		Marker: childMarker, Finalizer: finalizers.MustNew("example.com/cleanup"), Client: c, Live: live,
	})
	check(b, err)
	return set
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// newSettled gives some owners what each of wants returns in turn, and as many bystanders a workload each.
func newSettled(b *testing.B, owners, bystanders int, wants ...func(client.Object) []children.Child) *settled {
	cluster, stored := childrentest.New(nil), store{}
	var synced []client.Object
	for i := range owners + bystanders {
		owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint("cache-", i)}}
		if i >= owners {
			for _, m := range workload(owner) {
				_, err := childMarker.Stamp(m.obj, names.ID{Kind: "ServiceAccount", Namespace: "shop", Name: owner.Name})
				check(b, errors.Join(err, m.mutate(), stored.add(m.obj)))
			}
			continue
		}
		check(b, cluster.Create(b.Context(), owner))
		for _, want := range wants {
			_, err := newSet(b, cluster, cluster, workloadKinds).Sync(b.Context(), owner, want(owner)...)
			check(b, err)
		}
		check(b, stored.add(owner.DeepCopy()))
		synced = append(synced, owner)
	}
	for _, list := range []client.ObjectList{&corev1.ConfigMapList{}, &corev1.ServiceList{}, &appsv1.StatefulSetList{}} {
		check(b, cluster.List(b.Context(), list))
		check(b, meta.EachListItem(list, stored.add))
	}
	return stored.serve(b, cluster.RESTMapper(), workloadKinds, synced...)
}

// serve starts a manager whose cache holds the store.
func (s store) serve(b *testing.B, mapper meta.RESTMapper, kinds []client.Object, owners ...client.Object) *settled {
	log.SetLogger(logr.Discard())
	mgr, err := manager.New(&rest.Config{Host: "127.0.0.1", Transport: offline{}}, manager.Options{
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return mapper, nil },
		Metrics:        server.Options{BindAddress: "0"},
		Cache:          cache.Options{NewInformer: s.newInformer},
	})
	check(b, err)
	set := newSet(b, mgr.GetClient(), mgr.GetAPIReader(), kinds)
	check(b, set.Watch(b.Context(), mgr, builder.ControllerManagedBy(mgr)))
	// A running controller has the owners' informer. Without it, the first pass would wait for one to sync.
	_, err = mgr.GetCache().GetInformer(b.Context(), &corev1.ServiceAccount{})
	check(b, err)
	done := make(chan error, 1)
	go func() { done <- mgr.Start(b.Context()) }()
	b.Cleanup(func() { check(b, <-done) })
	<-mgr.Elected()
	return &settled{owners, mgr.GetClient(), set}
}

type offline struct{}

func (offline) RoundTrip(r *http.Request) (*http.Response, error) {
	return nil, fmt.Errorf("an idle pass sent %s %s", r.Method, r.URL.Path)
}

// store is what the informers list, by Go type.
type store map[reflect.Type][]runtime.Object

func (s store) add(obj runtime.Object) error {
	s[reflect.TypeOf(obj)] = append(s[reflect.TypeOf(obj)], obj)
	return nil
}

func (s store) newInformer(_ toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	return toolscache.NewSharedIndexInformer(fixedList(s[reflect.TypeOf(example)]), example, resync, indexers)
}

type fixedList []runtime.Object

func (fixedList) IsWatchListSemanticsUnSupported() bool { return true }

func (fixedList) Watch(metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil }

func (l fixedList) List(metav1.ListOptions) (runtime.Object, error) {
	list := &metav1.List{}
	return list, meta.SetList(list, l)
}
