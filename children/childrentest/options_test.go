package childrentest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	batchv1ac "k8s.io/client-go/applyconfigurations/batch/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
)

// These reconcilers use the options of children.Set as they are meant to be used, and skip no hazard.

func (p pass) config(kinds ...client.Object) children.Config {
	return children.Config{
		Owner: &corev1.ConfigMap{}, Kinds: kinds, Client: p.Client, Live: p.live,
		Marker: hashkey.MustNewMarker("example.com/owner"), Finalizer: finalizers.MustNew(carefulFinalizer),
	}
}

func (p pass) sync(config children.Config, want ...children.Child) error {
	set, err := children.New(config)
	if err == nil {
		_, err = set.Sync(p.ctx, p.owner, want...)
	}
	return err
}

func (p pass) secretConfig(name string) *corev1ac.SecretApplyConfiguration {
	return corev1ac.Secret(name, p.owner.Namespace).WithData(map[string][]byte{"version": []byte(p.version())})
}

// withExtra adds a child until Shrink.
func (p pass) withExtra(want []children.Child, extra children.Child) []children.Child {
	if p.owner.Data["extra"] == "" {
		return want
	}
	return append(want, extra)
}

func TestAClaimPassesEveryHazard(t *testing.T) {
	always := func(_, _ client.Object) bool { return true }
	for name, c := range map[string]struct {
		option     children.Option
		deleteData func(owner, child client.Object) bool
		alone      bool // no child has a ref
	}{
		"with no option":      {},
		"retained":            {option: children.Retain()},
		"given up":            {option: children.Retain(), deleteData: always},
		"given up, and alone": {option: children.Retain(), deleteData: always, alone: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := everyPass(func(p pass) error {
				var want []children.Child
				if !c.alone {
					want = append(want, children.Apply(p.secretConfig("plain")))
				}
				config := p.config(&corev1.Secret{}, &corev1.PersistentVolumeClaim{})
				config.DeleteData = c.deleteData
				return p.sync(config, p.withExtra(want, children.Apply(corev1ac.PersistentVolumeClaim("data", p.owner.Namespace), c.option))...)
			})
			s.Shrink = dropExtra
			s.Retained = func(child client.Object) bool { return c.option != nil && c.deleteData == nil && isClaim(child) }
			passes(t, s)
		})
	}
}

func TestAPasswordThatIsNeverMadeTwicePassesEveryHazard(t *testing.T) {
	t.Parallel()
	s := everyPass(func(p pass) error {
		retain := children.Retain()
		random := corev1ac.Secret("password", p.owner.Namespace).WithStringData(map[string]string{"password": rand.Text()})
		password := children.Apply(random, children.CreateOnly("data", "password"), children.Await(func(*corev1.Secret) bool { return true }), retain)
		if p.exists(p.claim()) {
			password = children.Keep(&corev1.Secret{ObjectMeta: p.meta("password")}, retain)
		}
		return p.sync(p.config(&corev1.Secret{}, &corev1.PersistentVolumeClaim{}),
			password, children.Apply(corev1ac.PersistentVolumeClaim("data", p.owner.Namespace), retain))
	})
	s.Retained = func(client.Object) bool { return true }
	passes(t, s)
}

func TestKeepingTheChildrenOfAPausedOwnerPassesEveryHazard(t *testing.T) {
	t.Parallel()
	s := everyPass(func(p pass) error {
		child := children.Apply(p.secretConfig("login"))
		if p.owner.Data["paused"] != "" {
			child = children.Keep(&corev1.Secret{ObjectMeta: p.meta("login")})
		}
		return p.sync(p.config(&corev1.Secret{}), child)
	})
	s.Edit = func(owner client.Object) { owner.(*corev1.ConfigMap).Data["paused"] = "yes" }
	passes(t, s)
}

func TestAMigrationAndReplicasSetOnlyAtCreationPassEveryHazard(t *testing.T) {
	t.Parallel()
	s := everyPass(func(p pass) error {
		pods := corev1ac.PodTemplateSpec().WithSpec(corev1ac.PodSpec().WithContainers(corev1ac.Container().WithName("main").WithImage(p.version())))
		var want []children.Child
		job := &batchv1.Job{}
		if p.owner.Annotations["migrated"] != p.version() {
			want = append(want, children.Apply(batchv1ac.Job("migrate", p.owner.Namespace).WithSpec(batchv1ac.JobSpec().WithTemplate(pods)),
				children.Replace(metav1.DeletePropagationForeground), children.Into(job),
				children.Await(func(job *batchv1.Job) bool { return job.Status.Succeeded > 0 })))
		}
		server := appsv1ac.Deployment("server", p.owner.Namespace).WithSpec(appsv1ac.DeploymentSpec().WithTemplate(pods).WithReplicas(int32(len(p.version()))))
		want = append(want, children.Apply(server, children.CreateOnly("spec", "replicas")))
		if err := p.sync(p.config(&batchv1.Job{}, &appsv1.Deployment{}), want...); err != nil || job.Status.Succeeded == 0 {
			return err
		}
		metav1.SetMetaDataAnnotation(&p.owner.ObjectMeta, "migrated", p.version())
		return p.Update(p.ctx, p.owner)
	})
	s.Advance = finishJobs
	s.Edit = func(owner client.Object) { owner.(*corev1.ConfigMap).Data["version"] = "1.1" }
	passes(t, s)
}

func TestReplacePassesEveryHazard(t *testing.T) {
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationOrphan} {
		t.Run(string(policy), func(t *testing.T) {
			t.Parallel()
			s := everyPass(func(p pass) error {
				return p.sync(p.config(&corev1.Secret{}), children.Apply(p.secretConfig("login").WithImmutable(true), children.Replace(policy)))
			})
			s.Edit = upgrade
			passes(t, s)
		})
	}
}

func TestDeleteFirstPassesEveryHazard(t *testing.T) {
	t.Parallel()
	const flush = "example.com/flush"
	s := everyPass(func(p pass) error {
		worker := corev1ac.ServiceAccount("queue", p.owner.Namespace)
		queue := corev1ac.Secret("queue", p.owner.Namespace).WithFinalizers(flush)
		return p.sync(p.config(&corev1.Secret{}, &corev1.ServiceAccount{}), children.Apply(worker), children.Apply(queue, children.DeleteFirst()))
	})
	// The queue's finalizer goes only while its worker exists.
	s.Advance = func(ctx context.Context, c client.Client) error {
		var queues corev1.SecretList
		err := c.List(ctx, &queues)
		for _, q := range queues.Items {
			if i := slices.Index(q.Finalizers, flush); i >= 0 && q.DeletionTimestamp != nil && c.Get(ctx, client.ObjectKeyFromObject(&q), &corev1.ServiceAccount{}) == nil {
				q.Finalizers = slices.Delete(q.Finalizers, i, i+1)
				err = errors.Join(err, c.Update(ctx, &q))
			}
		}
		return err
	}
	passes(t, s)
}

func TestRemotePassesEveryHazardWithOneClusterForBoth(t *testing.T) {
	t.Parallel()
	s := everyPass(func(p pass) error {
		config := p.config(&corev1.Secret{})
		config.Remote = &children.Remote{Client: p.Client, Live: p.live}
		return p.sync(config, p.withExtra([]children.Child{children.Apply(p.secretConfig("login"))}, children.Apply(p.secretConfig("extra")))...)
	})
	s.Shrink = dropExtra
	passes(t, s)
}
