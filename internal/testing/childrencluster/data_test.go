package childrencluster

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
	"github.com/kinship/kinship/names"
)

func claim(namespace string, i int) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("data-", i)}}
}

func claims(namespace string, n int, opts ...children.Option) (want []children.Child) {
	for i := range n {
		spec := corev1ac.PersistentVolumeClaimSpec().WithAccessModes(corev1.ReadWriteOnce).
			WithResources(corev1ac.VolumeResourceRequirements().WithRequests(corev1.ResourceList{"storage": resource.MustParse("1Gi")}))
		want = append(want, children.Apply(corev1ac.PersistentVolumeClaim(claim(namespace, i).Name, namespace).WithSpec(spec), opts...))
	}
	return want
}

// newDataOperator returns an operator that may write any kind, and whose Shops have a deletionPolicy.
func newDataOperator(t *testing.T, kinds ...client.Object) *operator {
	o := newOperator(t)
	o.User = ""
	o.configure = func(_ manager.Manager, config *children.Config) error {
		config.Kinds, config.DeleteData = kinds, byPolicy
		return nil
	}
	return o
}

func (o *operator) awaitRetained(owner shop, n int) {
	o.t.Helper()
	o.awaitPass(owner, func(collect *assert.CollectT, report children.Report, err error) {
		assert.NoError(collect, err)
		assert.Len(collect, report.Retained, n)
	})
}

func TestAScaleDownGoesByThePolicyOfTheSameEdit(t *testing.T) {
	t.Parallel()
	o := newDataOperator(t, &corev1.PersistentVolumeClaim{})
	o.run(func(owner shop) []children.Child {
		replicas, _ := strconv.Atoi(specOf(owner, "replicas"))
		return claims(o.home, replicas, children.Retain())
	})
	owner := o.create("a")
	o.setSpec(owner, `{"deletionPolicy":"Delete","replicas":"3"}`)
	all := stored(t, admin, claim(o.home, 0), claim(o.home, 1), claim(o.home, 2))

	o.setSpec(owner, `{"deletionPolicy":"Retain","replicas":"1"}`)
	o.awaitRetained(owner, 2)
	controlplane.AssertKept(t, admin, all...)

	o.setSpec(owner, `{"deletionPolicy":"Delete"}`)
	controlplane.AwaitGone(t, admin, all[1:]...)
	controlplane.AssertKept(t, admin, all[0])
}

func TestAnOwnerWithFewerReplicasInheritsAllDataUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	o := newDataOperator(t, &corev1.PersistentVolumeClaim{})
	o.run(func(owner shop) []children.Child {
		replicas, _ := strconv.Atoi(specOf(owner, "replicas"))
		return claims(o.home, replicas, children.Retain())
	})
	former := o.create("a")
	o.setSpec(former, `{"replicas":"3"}`)
	all := stored(t, admin, claim(o.home, 0), claim(o.home, 1), claim(o.home, 2))
	deleteBy(t, former, metav1.DeletePropagationForeground)
	controlplane.AwaitGone(t, admin, former)

	heir := o.create("a")
	o.setSpec(heir, `{"deletionPolicy":"Delete","replicas":"1"}`)
	o.awaitRetained(heir, 2)
	controlplane.AssertKept(t, admin, all...)
	deleteBy(t, heir, metav1.DeletePropagationBackground)
	controlplane.AwaitGone(t, admin, append(all, heir)...)
}

func TestAClaimThatIsLeftOutOfWantStaysUntilItsOwnerGoes(t *testing.T) {
	t.Parallel()
	a := startApplier(t, cache.Options{}, &corev1.PersistentVolumeClaim{})
	a.settle(wanting(claims(a.home, 1)...))
	data := refresh(a, claim(a.home, 0))
	assert.Equal(t, children.Report{Retained: []names.ID{{Kind: "PersistentVolumeClaim", Namespace: a.home, Name: data.Name}}}, a.settle(wanting()))
	controlplane.AssertUntouched(t, admin, data)
	deleteBy(t, a.owner, metav1.DeletePropagationBackground)
	controlplane.AwaitGone(t, admin, data)
}

func TestAScaleDownThatIsUndoneStops(t *testing.T) {
	t.Parallel()
	const many, latency = 200, 100 * time.Millisecond
	for name, tc := range map[string]struct {
		want   func(namespace string) []children.Child
		atMost int
	}{
		"claims at once": {func(namespace string) []children.Child { return claims(namespace, many, children.Retain()) }, 1},
		"other children within a second": {func(namespace string) (want []children.Child) {
			for i := range many {
				want = append(want, byApply(namespace, fmt.Sprint("child-", i), nil))
			}
			return want
		}, int(time.Second / latency)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := startApplier(t, cache.Options{}, &corev1.PersistentVolumeClaim{}, &corev1.ConfigMap{})
			a.deleteData = always
			undo := sync.OnceFunc(func() { controlplane.Patch(t, admin, a.owner.DeepCopy(), `{"metadata":{"labels":{"scale":"up"}}}`) })
			a.Stop()
			a.Refuse = func(request *http.Request) bool {
				if request.Method == http.MethodDelete {
					undo()
					time.Sleep(latency)
				}
				return false
			}
			a.restart()
			a.settle(wanting(tc.want(a.home)...))

			report, _, err := a.try()
			assert.True(t, apierrors.IsConflict(err), err)
			assert.NotEmpty(t, report.Deleted)
			assert.LessOrEqual(t, len(report.Deleted), tc.atMost)
		})
	}
}

func TestRetainSavesAChildOfAnOwnerThatOnlyAnotherFinalizerHolds(t *testing.T) {
	t.Parallel()
	for name, style := range styles {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOperator(t)
			o.run(func(owner shop) []children.Child {
				if specOf(owner, "data") == "precious" {
					return []children.Child{style(o.home, "data", nil, children.Retain()), style(o.home, "other", nil)}
				}
				return []children.Child{style(o.home, "data", nil), style(o.home, "other", nil)}
			})
			owner := o.create("a")
			o.awaitIdle(owner)
			controlplane.Patch(t, admin, owner, `{"metadata":{"finalizers":["example.com/theirs"]}}`)
			deleteBy(t, owner, metav1.DeletePropagationBackground)

			o.setSpec(owner, `{"data":"precious"}`)
			data := controlplane.Await(t, admin, configMap(o.home, "data"), hasNoRef)
			assert.Contains(t, data.Labels, markerKey+".retained")
			controlplane.Patch(t, admin, owner, `{"metadata":{"finalizers":null}}`)
			controlplane.AwaitGone(t, admin, owner, configMap(o.home, "other"))
			controlplane.AssertUntouched(t, admin, data)
		})
	}
}

func hasNoRef[T metav1.Object](collect *assert.CollectT, obj T) {
	assert.Empty(collect, obj.GetOwnerReferences())
}

func TestAChildStaysRetainedUntilAPersonRemovesItsRecord(t *testing.T) {
	t.Parallel()
	for name, style := range styles {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOperator(t)
			o.run(wantingAlways(style(o.home, "data", nil, children.Retain()), style(o.home, "released", nil, children.Retain())))
			owner, released := o.create("a"), configMap(o.home, "released")
			o.awaitIdle(owner)
			o.Stop()

			o.run(wantingAlways(style(o.home, "data", strs{"text": "new"}), style(o.home, "released", nil)))
			data := controlplane.Await(t, admin, configMap(o.home, "data"), hasText("new"))
			o.awaitIdle(owner)
			controlplane.Patch(t, admin, released, `{"metadata":{"annotations":{"`+markerKey+`.retained":null}}}`)
			awaitOrdinary(t, released, owner)

			deleteBy(t, owner, metav1.DeletePropagationForeground)
			controlplane.AwaitGone(t, admin, owner, released)
			controlplane.AssertKept(t, admin, data)
		})
	}
}

// awaitOrdinary waits until a child has its owner's ref, and no record.
func awaitOrdinary(t *testing.T, child *corev1.ConfigMap, owner shop) {
	t.Helper()
	controlplane.Await(t, admin, child, func(collect *assert.CollectT, now *corev1.ConfigMap) {
		assert.True(collect, metav1.IsControlledBy(now, owner))
		assert.NotContains(collect, now.Labels, markerKey+".retained")
		assert.NotContains(collect, now.Annotations, markerKey+".retained")
		assert.NotContains(collect, now.Annotations, markerKey+".unretained")
	})
}

func TestANamespaceStaysAndGoesWithTheRetainedChildInIt(t *testing.T) {
	t.Parallel()
	o := newDataOperator(t, &corev1.Namespace{}, &corev1.ConfigMap{})
	spaceOf := func(owner shop) *corev1.Namespace {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: o.home + "-" + owner.GetName()}}
	}
	o.run(func(owner shop) []children.Child {
		if owner.GetDeletionTimestamp() != nil {
			return nil
		}
		space := spaceOf(owner)
		return []children.Child{children.Update(space, nil), byApply(space.Name, "data", nil, children.Retain()), byApply(space.Name, "other", nil)}
	})
	keeping, deleting := o.create("keeping"), o.create("deleting")
	o.setSpec(deleting, `{"deletionPolicy":"Delete"}`)
	for _, owner := range []shop{keeping, deleting} {
		o.awaitIdle(owner)
		deleteBy(t, owner, metav1.DeletePropagationForeground)
	}
	controlplane.AwaitGone(t, admin, keeping, deleting, configMap(spaceOf(keeping).Name, "other"), configMap(spaceOf(deleting).Name, "data"))
	controlplane.AssertKept(t, admin, stored(t, admin, spaceOf(keeping), configMap(spaceOf(keeping).Name, "data"))...)
	space := spaceOf(deleting)
	if err := admin.Get(t.Context(), client.ObjectKeyFromObject(space), space); !apierrors.IsNotFound(err) {
		assert.NotNil(t, space.DeletionTimestamp)
	}
}

func TestADefinitionStaysWithTheRetainedChildOfItsKind(t *testing.T) {
	t.Parallel()
	definition := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ledgers.example.com},
		spec: {group: example.com, names: {kind: Ledger, plural: ledgers}, scope: Namespaced,
			versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`), definition))
	o := newDataOperator(t, definition.DeepCopy(), custom("Ledger", "", ""))
	ledger := custom("Ledger", o.home, "a")
	o.run(func(owner shop) []children.Child {
		if owner.GetDeletionTimestamp() != nil {
			return nil
		}
		return []children.Child{applying(definition), applying(ledger, children.Retain())}
	})
	owner := o.create("a")
	o.awaitIdle(owner)
	kept := stored(t, admin, definition, ledger)
	deleteBy(t, owner, metav1.DeletePropagationBackground)
	controlplane.AwaitGone(t, admin, owner)
	controlplane.AssertKept(t, admin, kept...)
}

func TestUpdateKeepsWhatACachesTransformDropped(t *testing.T) {
	t.Parallel()
	dropData := func(obj any) (any, error) {
		if secret, ok := obj.(*corev1.Secret); ok {
			secret.Data = nil
		}
		return obj, nil
	}
	a := startApplier(t, cache.Options{DefaultTransform: dropData}, &corev1.Secret{})
	secret := &corev1.Secret{ObjectMeta: a.named("a")}
	labelled := func(value string) func() []children.Child {
		obj := &corev1.Secret{ObjectMeta: a.named("a")}
		return wanting(children.Update(obj, func() error { metav1.SetMetaDataLabel(&obj.ObjectMeta, "tier", value); return nil }))
	}
	a.settle(labelled("1"))
	a.patch(secret, `{"stringData":{"password":"secret"}}`)
	a.settle(labelled("2"))
	secret = controlplane.Await(t, admin, secret)
	assert.Equal(t, "2", secret.Labels["tier"])
	assert.Equal(t, "secret", string(secret.Data["password"]))
}
