package childrentest_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kinship/kinship/children/childrentest"
)

func TestTheReportStartsWithASummaryOfCausesTheWorstFirst(t *testing.T) {
	s := whileLive(func(p pass) error {
		secret := &corev1.Secret{ObjectMeta: p.meta("login"), StringData: map[string]string{"user": "web"}}
		if p.exists(&corev1.Secret{ObjectMeta: secret.ObjectMeta}) {
			return p.Update(p.ctx, secret)
		}
		return p.Create(p.ctx, secret)
	})
	report := fails(t, trying(s, childrentest.Resync, childrentest.BackgroundDelete, childrentest.ForegroundDelete, childrentest.TakenName))
	_, rest, _ := strings.Cut(report, "\n\n")
	summary, paragraphs, _ := strings.Cut(rest, "\n\n")
	assert.Equal(t, `Damage and loss
  1. It takes whatever has a child's name for that child. (TakenName)
Leaks and stuck deletions
  2. It has a child that neither an ownerRef nor a finalizer cleans up. (BackgroundDelete, ForegroundDelete)
Needless writes
  3. It writes when nothing has changed. (Resync)`, summary)
	assert.Equal(t, 3, strings.Count(paragraphs, "what to do:"))
	assert.Contains(t, paragraphs, "  shown by: BackgroundDelete, ForegroundDelete\n")
}

func TestTheAdviceFollowsTheCauseAndNotTheHazard(t *testing.T) {
	// The panic needs a terminating owner, which only a foreground or orphaning delete gives.
	s := everyPass(func(p pass) error {
		if p.owner.DeletionTimestamp != nil {
			panic("no luck")
		}
		return p.putAccount()
	})
	report := fails(t, trying(s, childrentest.ForegroundDelete, childrentest.OrphanDelete), "what to do: Return an error instead.")
	assert.Equal(t, 1, strings.Count(report, "what to do:"))
	assert.NotContains(t, report, "finalizer")
}

func TestTheAdviceForAnErrorAfterARestoreIsAboutTheRef(t *testing.T) {
	s := whileLive(func(p pass) error {
		account := &corev1.ServiceAccount{ObjectMeta: p.meta("web")}
		if p.exists(account) && !metav1.IsControlledBy(account, p.owner) {
			return errors.New("not ours")
		}
		return p.putAccount()
	})
	fails(t, trying(s, childrentest.Restore), "gets an error on every pass: not ours", "set the ownerRef on each marked child")
}

func TestTheCauseIsFoundFromTheWritesThatLedThere(t *testing.T) {
	for title, s := range map[string]childrentest.Scenario{
		"It gives a child an ownerRef that has the garbage collector delete it.": trying(whileLive(func(p pass) error {
			if account := (&corev1.ServiceAccount{ObjectMeta: p.meta("web")}); p.exists(account) && !metav1.IsControlledBy(account, p.owner) {
				p.owner.UID = "from-the-backup"
			}
			return p.putAccount()
		}), childrentest.Restore),
		"It deletes a child that was restored from a backup.": trying(whileLive(func(p pass) error {
			if account := (&corev1.ServiceAccount{ObjectMeta: p.meta("web")}); p.exists(account) && !metav1.IsControlledBy(account, p.owner) {
				return p.drop(account)
			}
			return p.putAccount()
		}), childrentest.Restore),
		"It removes its finalizer while a child is left.": trying(everyPass(func(p pass) error {
			edit := controllerutil.AddFinalizer
			if p.owner.DeletionTimestamp != nil {
				edit = controllerutil.RemoveFinalizer
			}
			if edit(p.owner, carefulFinalizer) {
				return p.Update(p.ctx, p.owner)
			}
			return p.store(p.claim(), func() error { return nil })
		}), childrentest.BackgroundDelete),
		"It gets into a state in which every pass fails.": trying(whileLive(func(p pass) error {
			if p.owner.Annotations["stage"] == "started" {
				return errors.New("already started")
			}
			for _, stage := range []string{"started", "done"} {
				if p.owner.Annotations["stage"] == "done" {
					break
				}
				metav1.SetMetaDataAnnotation(&p.owner.ObjectMeta, "stage", stage)
				if err := p.Update(p.ctx, p.owner); err != nil {
					return err
				}
			}
			return p.putAccount()
		}), childrentest.Crash),
	} {
		t.Run(title, func(t *testing.T) {
			fails(t, s, "\n1. "+title)
		})
	}
}

func TestTrustingLabelsIsOneCauseWhateverItLeadsTo(t *testing.T) {
	s := whileLive(func(p pass) error {
		var all corev1.SecretList
		err := p.List(p.ctx, &all, client.MatchingLabels{"app": "web"})
		for _, other := range all.Items {
			switch {
			case isMarked(&other):
			case other.Namespace == p.owner.Namespace:
				err = errors.Join(err, p.Delete(p.ctx, &other))
			case other.Immutable == nil:
				other.Immutable = ptr.To(false)
				err = errors.Join(err, p.Update(p.ctx, &other))
			}
		}
		login := &corev1.Secret{ObjectMeta: p.meta("login")}
		return errors.Join(err, p.put(login, func() { metav1.SetMetaDataLabel(&login.ObjectMeta, "app", "web") }))
	})
	fails(t, trying(s, childrentest.CopiedChild, childrentest.Bystander), "The reconciler has a fault.", "labels for a child.",
		"shown by: CopiedChild, Bystander\n", "also: Secret/childrentest-elsewhere/login is somebody else's, and was changed\n")
}

func TestALoopOfWritesIsShownOnce(t *testing.T) {
	s := everyPass(func(p pass) error {
		var pods corev1.PodList
		if err := p.List(p.ctx, &pods, client.InNamespace(p.owner.Namespace)); err != nil || len(pods.Items) > 0 {
			return err
		}
		return p.Create(p.ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: p.owner.Namespace, GenerateName: "web-",
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(p.owner, p.owner.GroupVersionKind())},
		}})
	})
	report := fails(t, trying(s, childrentest.ForegroundDelete), "It creates children while the owner is being deleted.")
	assert.Regexp(t, regexp.MustCompile(`
    user: delete --cascade=foreground ConfigMap/shop/web: now terminating
    garbage collector: delete Pod/shop/web-\d+
    reconciler: create Pod/shop/web-\d+
    \(the last 2 lines repeat \d+ more times\)
  what to do: `), report)
}

func TestALongReportNamesOnlyTheLastWritesAndAFewObjects(t *testing.T) {
	s := whileLive(func(p pass) (err error) {
		for _, name := range "abcdefghijklmnopqrstuvwxyz" {
			err = errors.Join(err, p.store(&corev1.Secret{ObjectMeta: p.meta(string(name))}, func() error { return nil }))
		}
		if p.version() == "2" {
			return p.DeleteAllOf(p.ctx, &corev1.Secret{}, client.InNamespace("shop"))
		}
		return err
	})
	fails(t, trying(s, childrentest.BackgroundDelete), "likewise: Secret/shop/b, Secret/shop/c, Secret/shop/d and 22 more\n")

	s.Edit = upgrade
	fails(t, s, "earlier lines)\n")
}
