package childrentest_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/childrentest"
)

func TestHarmlessHabitsAreNoFailure(t *testing.T) {
	var creates int
	for name, s := range map[string]childrentest.Scenario{
		"random content": annotated(func(client.Object) (string, string) { return "password", strconv.Itoa(rand.Int()) }),
		"a random key":   annotated(func(client.Object) (string, string) { return fmt.Sprint("key-", rand.Int()), "" }),
		"a clock that ticks only after the clean runs": annotated(func(client.Object) (string, string) {
			creates++
			return "created", strconv.Itoa(creates / 5)
		}),
		"the owner's UID in content": annotated(func(child client.Object) (string, string) {
			return "uid", string(child.GetOwnerReferences()[0].UID)
		}),
		"RequeueAfter": after(func(context.Context, client.Client, *corev1.ConfigMap) (reconcile.Result, error) {
			return reconcile.Result{RequeueAfter: time.Hour}, nil
		}),
		"an Event on each pass": then(func(ctx context.Context, c client.Client, owner *corev1.ConfigMap) error {
			return c.Create(ctx, &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, GenerateName: "web-"}})
		}),
		"a dry run on each pass": then(func(ctx context.Context, c client.Client, owner *corev1.ConfigMap) error {
			return c.Update(ctx, owner, client.DryRunAll)
		}),
		"a refused write on each pass": then(func(ctx context.Context, c client.Client, owner *corev1.ConfigMap) error {
			return client.IgnoreNotFound(c.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: "old"}},
				client.Preconditions{UID: &owner.UID}))
		}),
		"requests from several goroutines": then(func(ctx context.Context, c client.Client, _ *corev1.ConfigMap) error {
			errs := make([]error, 4)
			var group sync.WaitGroup
			for i := range errs {
				group.Add(1)
				go func() {
					defer group.Done()
					errs[i] = c.List(ctx, &corev1.SecretList{})
				}()
			}
			group.Wait()
			return errors.Join(errs...)
		}),
		"waiting for the cache to show a write": small(interceptor.Funcs{
			Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
				if err := c.Create(ctx, obj, opts...); err != nil {
					return err
				}
				for {
					if err := c.Get(ctx, client.ObjectKeyFromObject(obj), &corev1.Secret{}); !apierrors.IsNotFound(err) {
						return err
					}
				}
			},
		}),
		"retrying a lost reply at once": small(interceptor.Funcs{
			Update: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
				return retry.OnError(retry.DefaultRetry, apierrors.IsTimeout, func() error { return c.Update(ctx, obj, opts...) })
			},
		}),
		"relying on the kind that a cache fills in": then(func(ctx context.Context, c client.Client, owner *corev1.ConfigMap) error {
			if err := c.Get(ctx, client.ObjectKeyFromObject(owner), owner); err != nil || owner.Kind == "ConfigMap" {
				return client.IgnoreNotFound(err)
			}
			return errors.New("no kind")
		}),
	} {
		t.Run(name, func(t *testing.T) { require.NoError(t, childrentest.TestReconciler(t.Context(), s)) })
	}
}

func TestAnObjectOfTheScenarioMayBeChangedAsInTheCleanRunButNeverDeleted(t *testing.T) {
	login := func(owner client.Object) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: owner.GetNamespace(), Name: "login"}}
	}
	labels := then(func(ctx context.Context, c client.Client, owner *corev1.ConfigMap) error {
		secret := login(owner)
		if err := c.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil || secret.Labels["used"] != "" {
			return err
		}
		metav1.SetMetaDataLabel(&secret.ObjectMeta, "used", "yes")
		return c.Update(ctx, secret)
	})
	labels.Objects = []client.Object{login(labels.Owner)}
	require.NoError(t, childrentest.TestReconciler(t.Context(), labels))

	deletes := then(func(ctx context.Context, c client.Client, owner *corev1.ConfigMap) error {
		return c.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(owner.Namespace), client.MatchingFields{"metadata.name": "login"})
	})
	deletes.Objects = labels.Objects
	require.ErrorContains(t, childrentest.TestReconciler(t.Context(), deletes), "clean run: Secret/shop/login is somebody else's, and was deleted")
}

// generated keeps one Secret with a generated name for a custom owner. It deletes any second one, but it can't tell a
// user's copy from its child, and it adopts nothing.
func generated(prune bool) childrentest.Scenario {
	owner := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Widget", "metadata": map[string]any{"namespace": "shop", "name": "web"},
	}}
	return childrentest.Scenario{
		Owner: owner,
		Skip:  []childrentest.Hazard{childrentest.CopiedChild, childrentest.Restore},
		New: func(c client.Client, live client.Reader) reconcile.Reconciler {
			return reconcile.Func(func(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
				owner := owner.DeepCopy()
				if err := live.Get(ctx, req.NamespacedName, owner); err != nil || owner.GetDeletionTimestamp() != nil {
					return result, client.IgnoreNotFound(err)
				}
				labels := client.MatchingLabels{"owner": string(owner.GetUID())}
				var cached, all corev1.SecretList
				if err := errors.Join(c.List(ctx, &cached, labels), live.List(ctx, &all, labels)); err != nil {
					return result, err
				}
				if prune && len(all.Items) > 1 {
					return result, c.Delete(ctx, &all.Items[1], client.Preconditions{ResourceVersion: &all.Items[1].ResourceVersion})
				}
				if len(cached.Items) > 0 {
					return result, nil
				}
				return result, c.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
					Namespace: req.Namespace, GenerateName: req.Name + "-", Labels: labels,
					OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())},
				}})
			})
		},
	}
}

func TestASecondChildWithAGeneratedNameIsALeakUnlessItIsDeleted(t *testing.T) {
	require.NoError(t, childrentest.TestReconciler(t.Context(), generated(true)))

	report := fails(t, generated(false), "is not wanted, and is never deleted", "It creates a child twice")
	assert.Equal(t, []childrentest.Hazard{childrentest.LaggingCache, childrentest.RewoundCache}, failed(report), report)
}

func TestTheOwnerMayHaveAnOwner(t *testing.T) {
	parent := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "parent", UID: "parent"}}
	s := small(interceptor.Funcs{})
	s.Objects = []client.Object{parent}
	s.Owner.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "ServiceAccount", Name: parent.Name, UID: parent.UID}})
	require.NoError(t, childrentest.TestReconciler(t.Context(), s))
}

func TestAChildMayBeReplacedOnlyIfAnEditChangesIt(t *testing.T) {
	replacing := func(value string) childrentest.Scenario {
		s := then(func(ctx context.Context, c client.Client, owner *corev1.ConfigMap) error {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: "job"}}
			if err := c.Get(ctx, client.ObjectKeyFromObject(pod), pod); apierrors.IsNotFound(err) {
				pod.Labels = map[string]string{"value": owner.Data["near"]}
				pod.Annotations = map[string]string{"made-at": owner.ResourceVersion}
				return c.Create(ctx, pod)
			}
			if pod.Annotations["made-at"] == owner.ResourceVersion {
				return nil
			}
			return c.Delete(ctx, pod)
		})
		s.Owner.(*corev1.ConfigMap).Data["near-extra"] = "2"
		s.Shrink = func(owner client.Object) { owner.(*corev1.ConfigMap).Data = map[string]string{"near": value} }
		s.Skip = allBut(childrentest.UnwantedChild)
		return s
	}
	require.NoError(t, childrentest.TestReconciler(t.Context(), replacing("changed")))
	require.ErrorContains(t, childrentest.TestReconciler(t.Context(), replacing("1")), "Pod/shop/job is wanted, and was deleted")
}
