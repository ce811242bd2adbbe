package childrencluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestAVersionThatIsNoLongerServedIsNotTakenForAKindWithoutChildren(t *testing.T) {
	t.Parallel()
	crds, err := envtest.InstallCRDs(adminConfig, envtest.CRDInstallOptions{Paths: []string{"testdata/gadgets.yaml"}, ErrorIfPathMissing: true})
	require.NoError(t, err)
	o := newOperator(t)
	gadget := custom("Gadget", o.away, "a")
	o.configure = func(_ manager.Manager, config *children.Config) error {
		config.Kinds = []client.Object{gadget}
		return nil
	}
	o.run(wantingAlways(children.Update(gadget.DeepCopy(), nil)))
	owner := o.create("a")
	o.awaitIdle(owner)

	controlplane.Await(t, admin, gadget)
	const anything = `"schema":{"openAPIV3Schema":{"type":"object"}}`
	controlplane.Patch(t, admin, crds[0], `{"spec":{"versions":[
		{"name":"v1","served":false,"storage":false,`+anything+`},
		{"name":"v2","served":true,"storage":true,`+anything+`}]}}`)
	controlplane.AwaitGone(t, admin, gadget)
	controlplane.Eventually(t, func(collect *assert.CollectT) {
		fresh, err := client.New(adminConfig, client.Options{})
		require.NoError(collect, err)
		_, err = fresh.RESTMapper().RESTMapping(gadget.GroupVersionKind().GroupKind(), "v2")
		assert.NoError(collect, err)
	})
	require.NoError(t, admin.Delete(t.Context(), owner))
	// The running manager's mapper knows only the old version, and the next one's only the new.
	for range 2 {
		o.awaitError(owner, "Gadget", "v2")
		_, err = o.set.Strays(t.Context())
		assert.ErrorContains(t, err, "v2")
		assert.True(t, finalizer.In(controlplane.Await(t, admin, owner)))
		o.Stop()
		o.run(wantingAlways())
	}

	o.Stop()
	gadget.SetAPIVersion("example.com/v2")
	controlplane.Await(t, admin, gadget)
	o.run(wantingAlways())
	controlplane.AwaitGone(t, admin, owner, gadget)
}

// pointedWidget is a Widget whose list holds pointers, as types made from protocol buffers do.
type pointedWidget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
}

type pointedWidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []*pointedWidget `json:"items"`
}

func (w *pointedWidget) DeepCopyObject() runtime.Object {
	return &pointedWidget{w.TypeMeta, *w.DeepCopy()}
}

func (l *pointedWidgetList) DeepCopyObject() runtime.Object {
	list := &pointedWidgetList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, item := range l.Items {
		list.Items = append(list.Items, item.DeepCopyObject().(*pointedWidget))
	}
	return list
}

func TestTheInformersObjectsAreNotWrittenToWhenAListHoldsPointers(t *testing.T) {
	t.Parallel()
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: "example.com", Version: "v1"}
	require.NoError(t, clientgoscheme.AddToScheme(scheme))
	scheme.AddKnownTypeWithName(version.WithKind("Widget"), &pointedWidget{})
	scheme.AddKnownTypeWithName(version.WithKind("WidgetList"), &pointedWidgetList{})
	metav1.AddToGroupVersion(scheme, version)
	c := start(t, manager.Options{Scheme: scheme}, func(config *children.Config) { config.Kinds = []client.Object{&pointedWidget{}} })

	want := wanting(children.Update(&pointedWidget{ObjectMeta: c.named("a")}, nil))
	_, _, err := c.try(want()...)
	require.NoError(t, err)
	informer, err := c.mgr.GetCache().GetInformer(t.Context(), &pointedWidget{})
	require.NoError(t, err)
	var cached *pointedWidget
	controlplane.Eventually(t, func(collect *assert.CollectT) {
		item, _, _ := informer.(toolscache.SharedInformer).GetStore().GetByKey(c.home + "/a")
		cached, _ = item.(*pointedWidget)
		assert.NotNil(collect, cached)
	})
	before := cached.DeepCopyObject()
	require.Zero(t, cached.TypeMeta, "there must be something for Sync to fill in")

	c.settle(want)
	c.settle(wanting())
	assert.Equal(t, before, cached)
}
