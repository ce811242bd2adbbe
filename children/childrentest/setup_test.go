package childrentest_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/childrentest"
)

func TestAReconcilerListsByTheScenariosIndex(t *testing.T) {
	s := whileLive(func(p pass) error {
		var logins corev1.SecretList
		if err := p.List(p.ctx, &logins, client.InNamespace(p.owner.Namespace), client.MatchingFields{"user": p.owner.Name}); err != nil {
			return err
		}
		if len(logins.Items) != 1 {
			return fmt.Errorf("%d logins", len(logins.Items))
		}
		return p.putAccount()
	})
	for _, user := range []string{"web", "other"} {
		s.Objects = append(s.Objects, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: user}, Data: map[string][]byte{"user": []byte(user)},
		})
	}
	fails(t, s, "It fails in the clean run", "the Scenario may lack something", "Scenario.Index")

	s.Index = func(ctx context.Context, indexer client.FieldIndexer) error {
		return indexer.IndexField(ctx, &corev1.Secret{}, "user", func(obj client.Object) []string {
			return []string{string(obj.(*corev1.Secret).Data["user"])}
		})
	}
	passes(t, s)
}

func TestAReconcilerReliesOnTheScenariosDefaults(t *testing.T) {
	s := whileLive(func(p pass) error {
		login, account := &corev1.Secret{ObjectMeta: p.meta("login")}, &corev1.ServiceAccount{ObjectMeta: p.meta("web")}
		if err := errors.Join(p.Get(p.ctx, client.ObjectKeyFromObject(login), login), p.put(account, func() {})); err != nil {
			return err
		}
		if *p.owner.Immutable || *login.Immutable || *account.AutomountServiceAccountToken {
			return errors.New("not the defaults")
		}
		return nil
	})
	s.Objects = []client.Object{&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "login"}}}
	fails(t, s, "makes the reconciler panic", "Scenario.Default")

	s.Default = func(obj client.Object) {
		switch obj := obj.(type) {
		case *corev1.ConfigMap:
			obj.Immutable = ptr.To(false)
		case *corev1.Secret:
			obj.Immutable = ptr.To(false)
		case *corev1.ServiceAccount:
			obj.AutomountServiceAccountToken = ptr.To(false)
		}
	}
	passes(t, s)
	assert.Nil(t, s.Objects[0].(*corev1.Secret).Immutable)
}

func TestAdvanceUncoversWhatFollowsAWait(t *testing.T) {
	s := whileLive(func(p pass) error {
		if done, err := p.migrate(); !done || err != nil {
			return err
		}
		return p.store(&corev1.Secret{ObjectMeta: p.meta("leaks")}, func() error { return nil })
	})
	s = trying(s, childrentest.BackgroundDelete)
	passes(t, s)
	s.Advance = finishJobs
	fails(t, s, "Secret/shop/leaks is not wanted, and is never deleted")
}

func TestAdvancesWritesAreNotTheReconcilers(t *testing.T) {
	pod := func(namespace string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "pod"}}
	}
	s := whileLive(func(p pass) error {
		if old := pod(p.owner.Namespace); p.version() == "2" && p.exists(old) {
			return client.IgnoreNotFound(p.Delete(p.ctx, old))
		}
		return p.putAccount()
	})
	s.Edit = upgrade
	// It changes every ServiceAccount, a user's too, and makes a pod that nothing ever collects.
	s.Advance = func(ctx context.Context, c client.Client) error {
		var accounts corev1.ServiceAccountList
		err := c.List(ctx, &accounts)
		for _, account := range accounts.Items {
			if account.Secrets == nil {
				account.Secrets = []corev1.ObjectReference{{Name: "token"}}
				err = errors.Join(err, c.Update(ctx, &account))
			}
		}
		owner := &corev1.ConfigMap{}
		if c.Get(ctx, client.ObjectKey{Namespace: "shop", Name: "web"}, owner) == nil && owner.Data["version"] == "1" {
			err = errors.Join(err, client.IgnoreAlreadyExists(c.Create(ctx, pod("shop"))))
		}
		return err
	}
	passes(t, s)
}

func TestTheScenariosOwnFailureIsBlamedOnNoHazard(t *testing.T) {
	third := func(fail func()) func(*childrentest.Scenario) {
		return func(s *childrentest.Scenario) {
			calls, plain := 0, s.New
			s.New = func(cached client.Client, live client.Reader) reconcile.Reconciler {
				if calls++; calls == 3 { // the first after the clean runs
					fail()
				}
				return plain(cached, live)
			}
		}
	}
	for want, spoil := range map[string]func(*childrentest.Scenario){
		"Scenario.New panicked: registered twice, at setup_test.go:": third(func() { panic("registered twice") }),
		"Scenario.New panicked: runtime.Goexit":                      third(runtime.Goexit),
		"Scenario.Index: no luck": func(s *childrentest.Scenario) {
			s.Index = func(context.Context, client.FieldIndexer) error { return errors.New("no luck") }
		},
		"Scenario.Advance: no luck": func(s *childrentest.Scenario) {
			s.Advance = func(context.Context, client.Client) error { return errors.New("no luck") }
		},
		"Scenario.Default panicked: interface conversion": func(s *childrentest.Scenario) {
			s.Default = func(obj client.Object) { _ = obj.(*corev1.ConfigMap) }
		},
		"Scenario.Retained panicked: interface conversion": func(s *childrentest.Scenario) {
			s.Retained = func(obj client.Object) bool { return obj.(*corev1.Secret).Name == "data" }
		},
		"Scenario.Advance changes something each time": func(s *childrentest.Scenario) {
			s.Advance = func(ctx context.Context, c client.Client) error {
				owner := &corev1.ConfigMap{}
				err := c.Get(ctx, client.ObjectKeyFromObject(s.Owner), owner)
				owner.Data["tick"] = owner.ResourceVersion
				return errors.Join(err, c.Update(ctx, owner))
			}
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := whileLive(func(p pass) error {
				account := &corev1.ServiceAccount{ObjectMeta: p.meta("web")}
				return p.put(account, func() { account.Annotations["tick"] = p.owner.Data["tick"] })
			})
			spoil(&s)
			assert.Empty(t, failed(fails(t, s, want)))
		})
	}
}

func TestANewThatBlocksIsTheScenariosFailure(t *testing.T) {
	s := whileLive(pass.putAccount)
	s.New = func(client.Client, client.Reader) reconcile.Reconciler {
		<-t.Context().Done()
		return nil
	}
	require.EqualError(t, childrentest.RunWithPassTimeout(t.Context(), s, time.Millisecond), "childrentest: Scenario.New did not return in 1ms")
}

func TestAFailureBeforeAHazardBeginsIsNotTheHazards(t *testing.T) {
	owners := map[string]bool{} // shared by the reconcilers, as a global variable would be
	report := fails(t, whileLive(func(p pass) error {
		if owners[string(p.owner.UID)] = true; len(owners) > 2 {
			return errors.New("too many owners")
		}
		return p.putAccount()
	}), "clean run: ConfigMap/shop/web gets an error on every pass: too many owners")
	assert.Equal(t, []childrentest.Hazard{"clean run"}, failed(report))
}

func TestAPanicIsReportedAtItsOwnLine(t *testing.T) {
	var line int
	explode := func(p pass) error {
		_, _, line, _ = runtime.Caller(0)
		p.owner.Labels["seen"] = "yes"
		return nil
	}
	for name, body := range map[string]func(pass) error{
		"directly": explode,
		"through a deferred function that panics again": func(p pass) error {
			defer func() { panic(recover()) }()
			return explode(p)
		},
	} {
		t.Run(name, func(t *testing.T) {
			report := fails(t, whileLive(body))
			assert.Contains(t, report, "nil map, at setup_test.go:"+strconv.Itoa(line+1)+", called from ")
		})
	}
}
