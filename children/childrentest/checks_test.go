package childrentest_test

import (
	"context"
	"errors"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/childrentest"
)

// These faults are rarer than those in hazard_test.go. Each is found by one check, or in one trial only.
func TestSubtleFaultsAreFound(t *testing.T) {
	tidy := func(untidy func(*corev1.Secret) bool) childrentest.Scenario {
		return then(func(ctx context.Context, c client.Client, owner *corev1.ConfigMap) error {
			child := wantedSecret(owner, "near")
			if err := c.Get(ctx, client.ObjectKeyFromObject(child), child); err != nil || !untidy(child) {
				return err
			}
			return c.Update(ctx, child)
		})
	}
	givesUp := small(interceptor.Funcs{})
	givesUp.New = func(cached client.Client, live client.Reader) reconcile.Reconciler {
		gaveUp := false
		return small(interceptor.Funcs{Create: func(ctx context.Context, c client.WithWatch, obj client.Object, _ ...client.CreateOption) error {
			gaveUp = gaveUp || apierrors.IsAlreadyExists(c.Create(ctx, obj))
			return nil
		}}).New(cached, live)
	}
	for name, c := range map[string]struct {
		scenario childrentest.Scenario
		hazard   childrentest.Hazard
		want     string
	}{
		"creating by an apply that can't fail": {small(interceptor.Funcs{
			Create: func(ctx context.Context, c client.WithWatch, obj client.Object, _ ...client.CreateOption) error {
				fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
				u := &unstructured.Unstructured{Object: fields}
				u.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
				return errors.Join(err, c.Apply(ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner("me"), client.ForceOwnership))
			},
		}), childrentest.TakenName, "Secret/shop/web-near is somebody else's, and was changed"},
		"giving up on a name that was taken": {givesUp, childrentest.TakenName, "Secret/shop/web-near is wanted, and is never created"},
		"assigning the labels": {tidy(func(s *corev1.Secret) bool {
			before := len(s.Labels)
			s.Labels = map[string]string{ownerName: s.Labels[ownerName], ownerNamespace: s.Labels[ownerNamespace]}
			return len(s.Labels) != before
		}), childrentest.ConcurrentWrite, "Secret/shop/web-near lost another controller's marks: label"},
		"assigning the ownerRefs": {tidy(func(s *corev1.Secret) bool {
			before := len(s.OwnerReferences)
			s.OwnerReferences = s.OwnerReferences[:min(before, 1)]
			return before > 1
		}), childrentest.ConcurrentWrite, "Secret/shop/web-near lost another controller's marks: ownerRef"},
		"a finalizer that nothing removes from a child": {small(interceptor.Funcs{
			Create: func(ctx context.Context, c client.WithWatch, obj client.Object, _ ...client.CreateOption) error {
				obj.SetFinalizers([]string{"example.com/backup"})
				return c.Create(ctx, obj)
			},
		}), childrentest.ForegroundDelete, "ConfigMap/shop/web stays terminating: its finalizers are foregroundDeletion"},
	} {
		t.Run(name, func(t *testing.T) {
			c.scenario.Skip = allBut(c.hazard)
			require.ErrorContains(t, childrentest.TestReconciler(t.Context(), c.scenario), string(c.hazard)+": "+c.want)
		})
	}
}

func TestEveryKindOfWriteCounts(t *testing.T) {
	pod := func() *corev1.Pod { return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "pod"}} }
	nothing, me := client.RawPatch(types.MergePatchType, []byte("{}")), client.FieldOwner("me")
	writes := map[string]func(context.Context, client.Client) error{
		"update":           func(ctx context.Context, c client.Client) error { return c.Update(ctx, pod()) },
		"patch":            func(ctx context.Context, c client.Client) error { return c.Patch(ctx, pod(), nothing) },
		"apply":            func(ctx context.Context, c client.Client) error { return c.Apply(ctx, corev1ac.Pod("pod", "shop"), me) },
		"update status of": func(ctx context.Context, c client.Client) error { return c.Status().Update(ctx, pod()) },
		"patch status of":  func(ctx context.Context, c client.Client) error { return c.Status().Patch(ctx, pod(), nothing) },
		"deletecollection": func(ctx context.Context, c client.Client) error {
			return c.DeleteAllOf(ctx, pod(), client.InNamespace("shop"), client.HasLabels{"old"})
		},
	}
	if _, ok := reflect.TypeFor[client.SubResourceWriter]().MethodByName("Apply"); ok { // not in controller-runtime v0.22
		writes["apply status of"] = func(ctx context.Context, c client.Client) error {
			args := []reflect.Value{reflect.ValueOf(ctx), reflect.ValueOf(corev1ac.Pod("pod", "shop")), reflect.ValueOf(me)}
			err, _ := reflect.ValueOf(c.Status()).MethodByName("Apply").Call(args)[0].Interface().(error)
			return err
		}
	}
	for verb, write := range writes {
		t.Run(verb, func(t *testing.T) {
			s := then(func(ctx context.Context, c client.Client, _ *corev1.ConfigMap) error { return write(ctx, c) })
			s.Objects, s.Skip = []client.Object{pod()}, allBut(childrentest.Resync)
			err := childrentest.TestReconciler(t.Context(), s)
			assert.ErrorContains(t, err, "Resync: Pod/shop/pod is written although all is settled")
			assert.ErrorContains(t, err, "reconciler: "+verb+" Pod/shop/pod: no change")
		})
	}
}

func TestALostReplyFillsNothingIn(t *testing.T) {
	var lost int
	s := small(interceptor.Funcs{Create: func(ctx context.Context, c client.WithWatch, obj client.Object, _ ...client.CreateOption) error {
		child := corev1ac.Secret(obj.GetName(), obj.GetNamespace()).WithLabels(obj.GetLabels()).WithAnnotations(obj.GetAnnotations())
		err := c.Apply(ctx, child, client.FieldOwner("me"))
		if apierrors.IsTimeout(err) {
			lost++
			assert.Nil(t, child.UID)
		}
		return err
	}, Update: func(ctx context.Context, c client.WithWatch, obj client.Object, _ ...client.UpdateOption) error {
		before := obj.GetResourceVersion()
		err := c.Update(ctx, obj)
		if apierrors.IsTimeout(err) {
			lost++
			assert.Equal(t, before, obj.GetResourceVersion())
		}
		return err
	}})
	s.Skip = allBut(childrentest.LostReply)
	require.NoError(t, childrentest.TestReconciler(t.Context(), s))
	require.Equal(t, 3, lost, "the finalizer, the child and its data")
}
