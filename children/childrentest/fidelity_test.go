package childrentest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/childrentest"
)

// These tests are about sound reconcilers that must not be blamed, and about what a run tells its caller.

// takesWhatItSees is safe only behind a cache that holds none but its own ServiceAccounts.
func takesWhatItSees(p pass) error {
	account := &corev1.ServiceAccount{ObjectMeta: p.meta("web")}
	_, err := controllerutil.CreateOrUpdate(p.ctx, p, account, func() error {
		metav1.SetMetaDataLabel(&account.ObjectMeta, "managed-by", "me")
		return controllerutil.SetControllerReference(p.owner, account, p.Scheme())
	})
	return err
}

func TestAFilteredCacheHidesAUsersObject(t *testing.T) {
	twins(t, func(unfiltered bool) childrentest.Scenario {
		s := whileLive(takesWhatItSees)
		if !unfiltered {
			s.Cached = func(obj client.Object) bool {
				_, isAccount := obj.(*corev1.ServiceAccount)
				return !isAccount || obj.GetLabels()["managed-by"] == "me"
			}
		}
		return s
	}, childrentest.TakenName, nil, "ServiceAccount/shop/web is somebody else's, and was changed")
}

func TestCachedFiltersListsButNotLiveReadsOrAdvance(t *testing.T) {
	count := func(ctx context.Context, r client.Reader) int {
		var secrets corev1.SecretList
		assert.NoError(t, r.List(ctx, &secrets, client.InNamespace("shop")))
		return len(secrets.Items)
	}
	s := whileLive(func(p pass) error {
		assert.Equal(t, []int{1, 2}, []int{count(p.ctx, p), count(p.ctx, p.live)})
		return p.putAccount()
	})
	for _, name := range []string{"shown", "hidden"} {
		s.Objects = append(s.Objects, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}})
	}
	s.Cached = func(obj client.Object) bool { return obj.GetName() != "hidden" }
	s.Advance = func(ctx context.Context, c client.Client) error {
		assert.Equal(t, 2, count(ctx, c))
		return nil
	}
	passes(t, trying(s, childrentest.Resync))
}

func TestAdoptedAllowsAnUnownedObjectButNotAnotherControllers(t *testing.T) {
	twins(t, func(faulty bool) childrentest.Scenario {
		s := whileLive(func(p pass) error {
			if account := (&corev1.ServiceAccount{ObjectMeta: p.meta("web")}); faulty && p.exists(account) && !metav1.IsControlledBy(account, p.owner) {
				account.OwnerReferences = nil
				if err := p.Update(p.ctx, account); err != nil {
					return err
				}
			}
			return takesWhatItSees(p)
		})
		s.Adopted = func(child client.Object) bool { return child.GetName() == "web" }
		return s
	}, childrentest.TakenName, deleting, "ServiceAccount/shop/web is somebody else's, and was changed")
}

func TestAdvanceRunsWhileAPassPolls(t *testing.T) {
	for name, isReady := range map[string]func(pass) (bool, error){
		"by Get": func(p pass) (bool, error) {
			server := &appsv1.Deployment{ObjectMeta: p.meta("server")}
			err := p.Get(p.ctx, client.ObjectKeyFromObject(server), server)
			return server.Status.ReadyReplicas > 0, client.IgnoreNotFound(err)
		},
		"by List": func(p pass) (bool, error) {
			var all appsv1.DeploymentList
			err := p.List(p.ctx, &all)
			return len(all.Items) > 0 && all.Items[0].Status.ReadyReplicas > 0, err
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := whileLive(func(p pass) error {
				if err := p.putServer(); err != nil {
					return err
				}
				return wait.PollUntilContextCancel(p.ctx, time.Microsecond, true, func(context.Context) (bool, error) { return isReady(p) })
			})
			require.ErrorContains(t, childrentest.RunWithPassTimeout(t.Context(), s, 500*time.Millisecond),
				"has a pass that does not return: it was given 500ms, and kept reading Deployment.apps/")
			s.Advance = childrentest.RunWorkloads
			passes(t, trying(s, childrentest.LaggingCache, childrentest.RefusedWrite))
		})
	}
}

func TestADeletionFinishesWhileAPassPolls(t *testing.T) {
	s := replacing(func(p pass, set *appsv1.StatefulSet) error {
		if err := p.Delete(p.ctx, set, client.PropagationPolicy(metav1.DeletePropagationOrphan)); err != nil {
			return err
		}
		return wait.PollUntilContextCancel(p.ctx, time.Microsecond, true, func(context.Context) (bool, error) { return !p.exists(set), nil })
	})
	passes(t, trying(s, childrentest.EditedOwner, childrentest.ConcurrentWrite, childrentest.Crash))
}

func TestCachedObjectsHaveTheirTypeMetaAsInAManager(t *testing.T) {
	s := finalized(func(p pass) error {
		var owners corev1.ConfigMapList
		err := errors.Join(p.List(p.ctx, &owners), p.Update(p.ctx, p.owner))
		for _, owner := range append(owners.Items, *p.owner) {
			assert.Equal(t, metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, owner.TypeMeta)
		}
		return errors.Join(err, p.putAccount())
	}, func(pass) error { return nil })
	passes(t, trying(s, childrentest.BackgroundDelete, childrentest.LaggingCache))
}

func TestUntriedListsWhatIsSkippedOrDoesNotApply(t *testing.T) {
	s := childrentest.Scenario{Owner: &corev1.Namespace{}, Skip: []childrentest.Hazard{childrentest.Crash}}
	assert.Equal(t, []childrentest.Hazard{
		childrentest.Crash, childrentest.EditedOwner, childrentest.LatePolicy, childrentest.NamesakeOwner, childrentest.UnwantedChild,
	}, s.Untried())
	assert.Empty(t, protectable(carefulScenario("")).Untried())
}

func TestAnOwnerWithTheLongestNameGetsASibling(t *testing.T) {
	s := small(interceptor.Funcs{})
	s.Owner.SetName(strings.Repeat("a", 63)) // the most that its label can hold
	names := sets.New[string]()
	s.Default = func(obj client.Object) { names.Insert(obj.GetName()) }
	passes(t, trying(s, childrentest.SiblingOwner))
	assert.Contains(t, names, strings.Repeat("a", 62)+"-near")
}

// Each new process deletes the child, so every hazard that starts one would blame its own disturbance.
func TestOneFaultThatManyHazardsMeetIsOneParagraph(t *testing.T) {
	s := whileLive(pass.putAccount)
	plain := s.New
	s.New = func(cached client.Client, live client.Reader) reconcile.Reconciler {
		r, fresh := plain(cached, live), true
		return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			if fresh {
				fresh = false
				_ = pass{Client: cached, ctx: ctx}.drop(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}})
			}
			return r.Reconcile(ctx, req)
		})
	}
	report := fails(t, s, "The reconciler has a fault.")
	assert.Equal(t, []childrentest.Hazard{childrentest.Restart}, failed(report), report)
}

func TestARunOfWritesThatChangeNothingIsSummedUp(t *testing.T) {
	s := whileLive(func(p pass) (err error) {
		for i := range 6 {
			secret := &corev1.Secret{ObjectMeta: p.meta(fmt.Sprint("s", i))}
			err = errors.Join(err, p.put(secret, func() {}), p.Update(p.ctx, secret))
		}
		if secret := (&corev1.Secret{ObjectMeta: p.meta("s0")}); p.exists(secret) && secret.Labels["other.example.com/mark"] != "" {
			secret.Labels = nil
			return p.Update(p.ctx, secret)
		}
		return err
	})
	report := fails(t, trying(s, childrentest.ConcurrentWrite), "(5 writes that change nothing)")
	assert.LessOrEqual(t, strings.Count(report, "no change"), 2, report)
}

func TestAPassThatPollsAfterItsFaultIsNotAlsoReportedAsHanging(t *testing.T) {
	s := whileLive(func(p pass) error {
		server := &appsv1.Deployment{ObjectMeta: p.meta("server")}
		if p.exists(server) && server.Spec.Template.Spec.Containers[0].Image != "shop:"+p.version() {
			_ = p.drop(server) // the fault
		}
		if err := p.putServer(); err != nil {
			return err
		}
		return wait.PollUntilContextCancel(p.ctx, time.Microsecond, true, func(context.Context) (bool, error) {
			return p.exists(server) && server.Status.ReadyReplicas > 0 && server.Spec.Template.Spec.Containers[0].Image == "shop:"+p.version(), nil
		})
	})
	s.Edit, s.Advance = upgrade, childrentest.RunWorkloads
	assert.NotContains(t, fails(t, trying(s, childrentest.EditedOwner), "Deployment.apps/shop/server is wanted, and was deleted"), "does not return")
}
