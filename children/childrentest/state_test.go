package childrentest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kinship/kinship/children/childrentest"
)

// These tests are about children with state: claims, migrations and revisions.

func isClaim(child client.Object) bool {
	_, ok := child.(*corev1.PersistentVolumeClaim)
	return ok
}

func (p pass) claim() *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: p.meta("data")}
}

func TestARetainedClaimIsNoLeakAndMustSurviveShrink(t *testing.T) {
	retains := func(pruned bool) childrentest.Scenario {
		s := whileLive(func(p pass) error {
			switch {
			case p.owner.Data["extra"] != "":
				return p.store(p.claim(), func() error { return nil })
			case pruned:
				return p.drop(p.claim())
			}
			return nil
		})
		s.Shrink, s.Retained = dropExtra, isClaim
		return s
	}
	passes(t, retains(false))
	fails(t, trying(retains(true), childrentest.UnwantedChild), "UnwantedChild: PersistentVolumeClaim/shop/data must be retained, and was deleted")

	unsaid := trying(retains(false), childrentest.BackgroundDelete)
	unsaid.Retained = nil
	fails(t, unsaid, "PersistentVolumeClaim/shop/data is not wanted, and is never deleted", "Scenario.Retained")
}

func TestRemovingTheRefInAFinalizerLosesTheClaimInAForegroundDelete(t *testing.T) {
	s := everyPass(func(p pass) error {
		claim := p.claim()
		if p.owner.DeletionTimestamp == nil {
			if controllerutil.AddFinalizer(p.owner, carefulFinalizer) {
				return p.Update(p.ctx, p.owner)
			}
			return p.put(claim, func() {})
		}
		if p.exists(claim) && len(claim.OwnerReferences) > 0 {
			claim.OwnerReferences = nil
			return p.Update(p.ctx, claim)
		}
		if controllerutil.RemoveFinalizer(p.owner, carefulFinalizer) {
			return p.Update(p.ctx, p.owner)
		}
		return nil
	})
	s.Retained = isClaim
	report := fails(t, trying(s, childrentest.BackgroundDelete, childrentest.ForegroundDelete),
		"PersistentVolumeClaim/shop/data must be retained, and was deleted", "Removing it in a finalizer is too late")
	assert.Equal(t, []childrentest.Hazard{childrentest.ForegroundDelete}, failed(report))
}

func TestAClaimThatAnotherControllerMadeCanBeRetained(t *testing.T) {
	s := trying(whileLive(pass.putAccount), childrentest.BackgroundDelete)
	s.Advance = func(ctx context.Context, c client.Client) error {
		account := &corev1.ServiceAccount{}
		if err := c.Get(ctx, client.ObjectKeyFromObject(s.Owner), account); err != nil {
			return client.IgnoreNotFound(err)
		}
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "data"}}
		return errors.Join(controllerutil.SetOwnerReference(account, claim, c.Scheme()), client.IgnoreAlreadyExists(c.Create(ctx, claim)))
	}
	passes(t, s)
	s.Retained = isClaim
	fails(t, s, "PersistentVolumeClaim/shop/data must be retained, and was deleted")
}

func TestLeavingADeploymentOutUntilAJobSucceedsDeletesItOnEachUpgrade(t *testing.T) {
	migrates := func(leftOut bool) childrentest.Scenario {
		s := whileLive(func(p pass) error {
			switch done, err := p.migrate(); {
			case done:
				return errors.Join(err, p.putServer())
			case leftOut:
				return errors.Join(err, p.drop(&appsv1.Deployment{ObjectMeta: p.meta("server")}))
			default:
				return err
			}
		})
		s.Edit, s.Advance = upgrade, finishJobs
		return s
	}
	passes(t, migrates(false))
	fails(t, trying(migrates(true), childrentest.EditedOwner), "EditedOwner: Deployment.apps/shop/server is wanted, and was deleted")
}

func TestAStaleOwnerMustNotRunAFinishedJobAgain(t *testing.T) {
	migrate := func(p pass) error {
		_, err := p.migrate()
		return err
	}
	confirmed := whileLive(migrate)
	confirmed.Advance = finishJobs
	passes(t, confirmed)

	stale := everyPass(migrate)
	stale.Advance = finishJobs
	fails(t, trying(stale, childrentest.LaggingCache), "LaggingCache: Job.batch/shop/web-migrate-1 had succeeded, and was run again")

	// A Job that somebody else removes may not have been seen to succeed.
	removed := false
	confirmed.Advance = func(ctx context.Context, c client.Client) error {
		err := finishJobs(ctx, c)
		job := &batchv1.Job{}
		if c.Get(ctx, client.ObjectKey{Namespace: "shop", Name: "web-migrate-1"}, job) == nil && !removed {
			removed = true
			err = errors.Join(err, c.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground)))
		}
		return err
	}
	passes(t, trying(confirmed, childrentest.Resync))
}

func TestAChildThatIgnoresAnEditIsOutOfDate(t *testing.T) {
	s := whileLive(func(p pass) error {
		if p.exists(&appsv1.Deployment{ObjectMeta: p.meta("server")}) {
			return nil
		}
		return p.putServer()
	})
	s.Edit = upgrade
	fails(t, trying(s, childrentest.EditedOwner), `spec.template.spec.containers[0].image is "shop:1" here, and "shop:2" for a new owner`, "It leaves a child out of date.")
}

func TestAJobThatHasSucceededNeedNotFollowAnEdit(t *testing.T) {
	s := whileLive(func(p pass) error {
		job := &batchv1.Job{ObjectMeta: p.meta("job")}
		return p.put(job, func() {
			if job.Status.Conditions == nil {
				job.Annotations["version"] = p.version()
			}
		})
	})
	s.Edit = upgrade
	s.Advance = func(ctx context.Context, c client.Client) error {
		complete := []byte(`{"status":{"conditions":[{"type":"Complete","status":"True"}]}}`)
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "job"}}
		return client.IgnoreNotFound(c.Status().Patch(ctx, job, client.RawPatch(types.MergePatchType, complete)))
	}
	passes(t, trying(s, childrentest.EditedOwner))
}

func TestAChildThatAnEditRenamesMustNotStay(t *testing.T) {
	s := whileLive(func(p pass) error { return p.put(&corev1.Secret{ObjectMeta: p.meta("web-" + p.version())}, func() {}) })
	s.Edit = upgrade
	fails(t, trying(s, childrentest.EditedOwner), "EditedOwner: Secret/shop/web-1 is not wanted, and is never deleted")
}

func TestAChildMayGoWithTheReplacedChildThatItBelongsTo(t *testing.T) {
	s := whileLive(func(p pass) error {
		pod, login := &corev1.Pod{ObjectMeta: p.meta("pod")}, &corev1.Secret{ObjectMeta: p.meta("login")}
		if p.exists(pod) && pod.Annotations["version"] != p.version() {
			return p.drop(pod)
		}
		if err := p.put(pod, func() { pod.Annotations["version"] = p.version() }); err != nil || p.exists(login) {
			return err
		}
		return p.store(login, func() error { return controllerutil.SetControllerReference(pod, login, p.Scheme()) })
	})
	s.Edit = upgrade
	passes(t, trying(s, childrentest.EditedOwner))
}

// revisions keeps a child of the given kind whose name has the owner's content and a number that counts the edits, and
// a ServiceAccount that names it.
func revisions(kind func(metav1.ObjectMeta) client.Object, pruned bool) childrentest.Scenario {
	s := whileLive(func(p pass) error {
		hash := p.version() + p.owner.Data["extra"]
		account := &corev1.ServiceAccount{ObjectMeta: p.meta("web")}
		if err := p.put(account, func() {
			if a := account.Annotations; a["hash"] != hash {
				a["hash"], a["count"], a["previous"] = hash, a["count"]+"i", a["current"]
				a["current"] = fmt.Sprintf("web-%s-%d", hash, len(a["count"]))
			}
		}); err != nil {
			return err
		}
		if err := p.put(kind(p.meta(account.Annotations["current"])), func() {}); err != nil || !pruned || account.Annotations["previous"] == "" {
			return err
		}
		return p.drop(kind(p.meta(account.Annotations["previous"])))
	})
	s.Shrink, s.Edit = dropExtra, upgrade
	return trying(s, childrentest.UnwantedChild, childrentest.EditedOwner, childrentest.BackgroundDelete, childrentest.TakenName, childrentest.Resync)
}

func TestAChildMayBeNamedByItsRevision(t *testing.T) {
	secret := func(meta metav1.ObjectMeta) client.Object { return &corev1.Secret{ObjectMeta: meta} }
	history := func(meta metav1.ObjectMeta) client.Object { return &appsv1.ControllerRevision{ObjectMeta: meta} }
	passes(t, revisions(secret, true))
	passes(t, revisions(history, false))
	fails(t, revisions(secret, false), "Secret/shop/web-1yes-1 is not wanted, and is never deleted", "It keeps a child that the owner no longer wants.")
}
