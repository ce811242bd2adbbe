package childrentest_test

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/childrentest"
)

// small is the careful reconciler with one child, and with intercept between it and its cached client.
func small(intercept interceptor.Funcs) childrentest.Scenario {
	s := carefulScenario("")
	s.Owner.(*corev1.ConfigMap).Data, s.Shrink, s.Edit = map[string]string{"near": "1"}, nil, nil
	plain := s.New
	s.New = func(cached client.Client, live client.Reader) reconcile.Reconciler {
		return plain(interceptor.NewClient(cached.(client.WithWatch), intercept), live)
	}
	return s
}

// after is small, with a step that follows each pass that succeeds while the owner is live.
func after(step func(context.Context, client.Client, *corev1.ConfigMap) (reconcile.Result, error)) childrentest.Scenario {
	s := small(interceptor.Funcs{})
	plain := s.New
	s.New = func(cached client.Client, live client.Reader) reconcile.Reconciler {
		r := plain(cached, live)
		return reconcile.Func(func(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
			if _, err := r.Reconcile(ctx, req); err != nil {
				return result, err
			}
			owner := &corev1.ConfigMap{}
			if err := live.Get(ctx, req.NamespacedName, owner); err != nil || owner.DeletionTimestamp != nil {
				return result, client.IgnoreNotFound(err)
			}
			return step(ctx, cached, owner)
		})
	}
	return s
}

// then is after, for a step that needs no result.
func then(step func(context.Context, client.Client, *corev1.ConfigMap) error) childrentest.Scenario {
	return after(func(ctx context.Context, c client.Client, owner *corev1.ConfigMap) (reconcile.Result, error) {
		return reconcile.Result{}, step(ctx, c, owner)
	})
}

// annotated is small, with an annotation that the child gets when it is created.
func annotated(annotation func(client.Object) (key, value string)) childrentest.Scenario {
	return small(interceptor.Funcs{Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
		key, value := annotation(obj)
		obj.GetAnnotations()[key] = value
		return c.Create(ctx, obj, opts...)
	}})
}
