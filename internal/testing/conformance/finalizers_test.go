package conformance

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

var x, y = finalizers.MustNew("a.example/x"), finalizers.MustNew("b.example/y")

// send sends the patch made from obj, and leaves obj as it is.
func send(t *testing.T, obj *unstructured.Unstructured, newPatch func(metav1.Object) (*finalizers.Patch, error)) error {
	p, err := newPatch(obj)
	if p == nil {
		return err
	}
	return admin.Patch(t.Context(), obj.DeepCopy(), client.RawPatch(p.Type, p.Data))
}

func onBothKinds(t *testing.T, test func(t *testing.T, obj *unstructured.Unstructured)) {
	for _, kind := range []schema.GroupVersionKind{configMap, widget} {
		t.Run(kind.Kind, func(t *testing.T) { test(t, object(kind, controlplane.Namespace(t, admin), "x")) })
	}
}

func TestSixteenRacingWritersLoseNothing(t *testing.T) {
	const writers, rounds = 16, 5
	onBothKinds(t, func(t *testing.T, obj *unstructured.Unstructured) {
		obj.SetFinalizers([]string{"bystander.example/z", "bystander.example/a"})
		create(t, obj)
		// In each round every writer adds one finalizer; in the next it removes that one.
		for round := range rounds + 1 {
			var want []string
			var wg sync.WaitGroup
			write := func(newPatch func(metav1.Object) (*finalizers.Patch, error)) {
				assert.NoError(t, retry.RetryOnConflict(wait.Backoff{Steps: 2 * writers, Duration: time.Millisecond}, func() error {
					fresh, err := read(t, obj)
					if err != nil {
						return err
					}
					return send(t, fresh, newPatch)
				}))
			}
			for i := range writers {
				of := func(round int) finalizers.Finalizer {
					return finalizers.MustNew(fmt.Sprintf("w%d.example/r%d", i, round))
				}
				if round < rounds {
					want = append(want, of(round).String())
				}
				wg.Go(func() {
					if write(of(round - 1).RemovePatch); round < rounds {
						write(of(round).AddPatch)
					}
				})
			}
			wg.Wait()
			got := mustRead(t, obj).GetFinalizers()
			require.Equal(t, obj.GetFinalizers(), got[:2])
			require.ElementsMatch(t, want, got[2:])
		}
	})
}

func TestAStaleOrRecreatedObjectIsAConflict(t *testing.T) {
	onBothKinds(t, func(t *testing.T, obj *unstructured.Unstructured) {
		empty := create(t, obj.DeepCopy())
		require.NoError(t, send(t, empty, x.AddPatch))
		onlyX := mustRead(t, obj)
		assert.True(t, apierrors.IsConflict(send(t, empty, y.AddPatch)))
		require.NoError(t, send(t, onlyX, y.AddPatch))
		assert.True(t, apierrors.IsConflict(send(t, onlyX, x.RemovePatch)), "its patch sets the list to null")

		require.NoError(t, admin.Delete(t.Context(), obj.DeepCopy()))
		require.NoError(t, send(t, mustRead(t, obj), x.RemovePatch))
		assert.ErrorIs(t, send(t, mustRead(t, obj), x.AddPatch), finalizers.ErrTerminating)
		last := mustRead(t, obj)
		require.NoError(t, send(t, last, y.RemovePatch))
		awaitGone(t, obj)
		create(t, obj)
		assert.True(t, apierrors.IsConflict(send(t, last, y.RemovePatch)))
		assert.True(t, apierrors.IsConflict(send(t, empty, x.AddPatch)))
	})
}

func TestAPatchRemovesAnotherManagersEntryAndNothingElse(t *testing.T) {
	onBothKinds(t, func(t *testing.T, obj *unstructured.Unstructured) {
		obj.SetFinalizers([]string{x.String()})
		obj.SetAnnotations(map[string]string{"k": "v"})
		require.NoError(t, admin.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("one")))
		stripped := mustRead(t, obj)
		stripped.SetAnnotations(nil) // as a cache's transform might
		require.NoError(t, send(t, stripped, x.RemovePatch))
		assert.Empty(t, mustRead(t, obj).GetFinalizers())
		assert.Equal(t, map[string]string{"k": "v"}, mustRead(t, obj).GetAnnotations())
	})
}

func TestOnlySomeStatusSubresourcesIgnoreAPatch(t *testing.T) {
	crd := object(schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}, "", "")
	require.NoError(t, yaml.Unmarshal([]byte(`
metadata: {name: gauges.status.example.com}
spec:
  group: status.example.com
  names: {kind: Gauge, plural: gauges}
  scope: Namespaced
  versions:
  - {name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object}}}
`), &crd.Object))
	create(t, crd)
	meta := metav1.ObjectMeta{Namespace: controlplane.Namespace(t, admin), Name: "x"}
	gauge := object(schema.GroupVersionKind{Group: "status.example.com", Version: "v1", Kind: "Gauge"}, meta.Namespace, meta.Name)
	controlplane.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, admin.Create(t.Context(), gauge)) })
	service := create(t, &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}})

	for name, c := range map[string]struct {
		obj     client.Object
		applied bool
	}{"custom resource": {gauge, false}, "Service": {service, true}} {
		t.Run(name, func(t *testing.T) {
			p := must(x.AddPatch(c.obj))
			require.NoError(t, admin.Status().Patch(t.Context(), c.obj, client.RawPatch(p.Type, p.Data)))
			require.NoError(t, admin.Get(t.Context(), client.ObjectKeyFromObject(c.obj), c.obj))
			assert.Equal(t, c.applied, x.In(c.obj))
		})
	}
}
