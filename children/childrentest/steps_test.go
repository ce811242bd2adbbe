package childrentest_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/childrentest"
)

// A pass has the steps that small reconcilers are made of. Each step is safe, so a test adds just one habit.
type pass struct {
	client.Client
	ctx   context.Context
	live  client.Reader
	owner *corev1.ConfigMap // from the cache
}

// everyPass returns a Scenario whose reconciler calls body while the cache shows the owner. Shrink removes the owner's
// key "extra", and Edit changes its version.
func everyPass(body func(pass) error) childrentest.Scenario {
	return childrentest.Scenario{
		Owner: &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
			Data:       map[string]string{"version": "1", "extra": "yes"},
		},
		New: func(cached client.Client, live client.Reader) reconcile.Reconciler {
			return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
				p := pass{cached, ctx, live, &corev1.ConfigMap{}}
				if err := cached.Get(ctx, req.NamespacedName, p.owner); err != nil {
					return reconcile.Result{}, client.IgnoreNotFound(err)
				}
				return reconcile.Result{}, body(p)
			})
		},
	}
}

// whileLive is everyPass for a body that runs only if the owner is as the cache shows it, and is not terminating.
func whileLive(body func(pass) error) childrentest.Scenario {
	return everyPass(func(p pass) error {
		if err := p.confirm(); err != nil || p.owner.DeletionTimestamp != nil {
			return client.IgnoreNotFound(err)
		}
		return body(p)
	})
}

func dropExtra(owner client.Object) { delete(owner.(*corev1.ConfigMap).Data, "extra") }

func upgrade(owner client.Object) { owner.(*corev1.ConfigMap).Data["version"] = "2" }

func (p pass) version() string { return p.owner.Data["version"] }

func (p pass) confirm() error {
	now := &corev1.ConfigMap{}
	if err := p.live.Get(p.ctx, client.ObjectKeyFromObject(p.owner), now); err != nil {
		return err
	}
	if now.ResourceVersion != p.owner.ResourceVersion {
		return errors.New("the cache is behind")
	}
	return nil
}

func (p pass) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: p.owner.Namespace, Name: name}
}

func isMarked(obj client.Object) bool {
	return obj.GetAnnotations()[ownName] == client.ObjectKeyFromObject(obj).String()
}

// store creates or updates a child, and gives it no ownerRef.
func (p pass) store(child client.Object, mutate func() error) error {
	_, err := controllerutil.CreateOrUpdate(p.ctx, p, child, func() error {
		if child.GetUID() == "" {
			child.SetAnnotations(map[string]string{ownName: client.ObjectKeyFromObject(child).String()})
		}
		if !isMarked(child) {
			return errors.New(child.GetName() + " is not ours")
		}
		return mutate()
	})
	return err
}

// put is store with an ownerRef.
func (p pass) put(child client.Object, mutate func()) error {
	return p.store(child, func() error {
		mutate()
		return controllerutil.SetControllerReference(p.owner, child, p.Scheme())
	})
}

// drop deletes what has child's name, if that is a child.
func (p pass) drop(child client.Object) error {
	if err := p.Get(p.ctx, client.ObjectKeyFromObject(child), child); err != nil || !isMarked(child) || child.GetDeletionTimestamp() != nil {
		return client.IgnoreNotFound(err)
	}
	version := child.GetResourceVersion()
	return client.IgnoreNotFound(p.Delete(p.ctx, child, client.Preconditions{ResourceVersion: &version},
		client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

func (p pass) putAccount() error {
	return p.put(&corev1.ServiceAccount{ObjectMeta: p.meta("web")}, func() {})
}

func podsOf(version string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "shop:" + version}}}}
}

func (p pass) putServer() error {
	server := &appsv1.Deployment{ObjectMeta: p.meta("server")}
	return p.put(server, func() { server.Spec.Template = podsOf(p.version()) })
}

// migrate runs a Job for the owner's version, records its success on the owner, and then deletes it.
func (p pass) migrate() (done bool, err error) {
	job := &batchv1.Job{ObjectMeta: p.meta(p.owner.Name + "-migrate-" + p.version())}
	if p.owner.Annotations["migrated"] != p.version() {
		if err := p.put(job, func() { job.Spec.Template = podsOf(p.version()) }); err != nil || job.Status.Succeeded == 0 {
			return false, err
		}
		metav1.SetMetaDataAnnotation(&p.owner.ObjectMeta, "migrated", p.version())
		if err := p.Update(p.ctx, p.owner); err != nil {
			return false, err
		}
	}
	return true, p.drop(job)
}

// finishJobs is a Scenario's Advance.
func finishJobs(ctx context.Context, c client.Client) error {
	var jobs batchv1.JobList
	err := c.List(ctx, &jobs)
	for _, job := range jobs.Items {
		if job.Status.Succeeded == 0 {
			job.Status.Succeeded = 1
			err = errors.Join(err, c.Status().Update(ctx, &job))
		}
	}
	return err
}

// exists reads obj from the cache.
func (p pass) exists(obj client.Object) bool {
	return !apierrors.IsNotFound(p.Get(p.ctx, client.ObjectKeyFromObject(obj), obj))
}

func passes(t *testing.T, s childrentest.Scenario) {
	t.Helper()
	if err := childrentest.TestReconciler(t.Context(), s); err != nil {
		t.Fatal(err)
	}
}

// fails checks that the report has each of the texts, and returns it.
func fails(t *testing.T, s childrentest.Scenario, texts ...string) string {
	t.Helper()
	err := childrentest.TestReconciler(t.Context(), s)
	require.Error(t, err)
	for _, text := range texts {
		assert.ErrorContains(t, err, text)
	}
	return err.Error()
}

// trying returns s with every other hazard skipped, which saves time where one hazard is known to show the fault.
func trying(s childrentest.Scenario, hazards ...childrentest.Hazard) childrentest.Scenario {
	s.Skip = allBut(hazards...)
	return s
}
