//go:build cluster

package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

// A story is one Database in a namespace of its own. Its operator sees no other namespace, so stories run in parallel.
type story struct {
	t          *testing.T
	namespace  string
	operator   *controlplane.Operator
	reconciler *reconciler
	db         *Database
}

func newStory(t *testing.T) *story {
	t.Parallel()
	return (&story{t: t, namespace: controlplane.Namespace(t, admin)}).start(false)
}

// start starts a new operator.
func (s *story) start(leaderElect bool) *story {
	options, err := managerOptions(leaderElect)
	require.NoError(s.t, err)
	options.Cache.DefaultNamespaces = map[string]cache.Config{s.namespace: {}}
	s.operator = &controlplane.Operator{User: operatorUser}
	s.operator.Start(s.t, adminConfig, options, func(mgr ctrl.Manager) (err error) {
		s.reconciler, err = addController(s.t.Context(), mgr)
		return err
	})
	return s
}

// create creates the Database, and waits until it is ready.
func (s *story) create(replicas int32, whenScaled, whenDeleted Policy) *story {
	s.t.Helper()
	s.db = controlplane.Create(s.t, admin, newDatabase(s.namespace, replicas, whenScaled, whenDeleted))
	s.await("Synced", "")
	return s
}

func (s *story) edit(spec string, args ...any) {
	s.t.Helper()
	controlplane.Patch(s.t, admin, s.db, `{"spec":`+fmt.Sprintf(spec, args...)+`}`)
}

func (s *story) scale(replicas int) {
	s.t.Helper()
	s.edit(`{"replicas":%d}`, replicas)
	s.await("Synced", "")
}

// await waits until the operator has reported on the latest spec.
func (s *story) await(reason, message string) {
	s.t.Helper()
	s.db = controlplane.Await(s.t, admin, s.db, func(c *assert.CollectT, now *Database) {
		ready := meta.FindStatusCondition(now.Status.Conditions, "Ready")
		require.NotNil(c, ready)
		assert.Equal(c, now.Generation, ready.ObservedGeneration)
		assert.Equal(c, reason, ready.Reason, ready.Message)
		assert.Contains(c, ready.Message, message)
	})
}

// delete deletes the Database, and waits until it has gone. A stopped operator starts when the garbage collector has finished.
func (s *story) delete(cascade metav1.DeletionPropagation, isStopped bool) {
	s.t.Helper()
	require.NoError(s.t, admin.Delete(s.t.Context(), s.db, client.PropagationPolicy(cascade)))
	if isStopped {
		controlplane.Eventually(s.t, func(c *assert.CollectT) {
			now := &Database{}
			require.NoError(c, client.IgnoreNotFound(admin.Get(s.t.Context(), client.ObjectKeyFromObject(s.db), now)))
			assert.Subset(c, []string{"db.example.com/cleanup"}, now.Finalizers)
		})
		s.start(false)
	}
	controlplane.AwaitGone(s.t, admin, s.db)
}

// claims waits until the namespace has just the claims of the first n pods, each retained and with no ownerRef.
func (s *story) claims(n int) (claims []client.Object) {
	s.t.Helper()
	var want []string
	for i := range n {
		want = append(want, fmt.Sprint("data-orders-", i))
	}
	controlplane.Eventually(s.t, func(c *assert.CollectT) {
		var list corev1.PersistentVolumeClaimList
		require.NoError(c, admin.List(s.t.Context(), &list, client.InNamespace(s.namespace)))
		var got []string
		claims = nil
		for _, claim := range list.Items {
			got, claims = append(got, claim.Name), append(claims, &claim)
			assert.True(c, isRetained(&claim) && len(claim.OwnerReferences) == 0 && claim.DeletionTimestamp == nil, "%v", claim.ObjectMeta)
		}
		assert.Equal(c, want, got)
	})
	return claims
}

// data returns the claims of the first n pods, and then the password.
func (s *story) data(n int) []client.Object {
	s.t.Helper()
	return append(s.claims(n), s.password())
}

// assertData checks that the namespace has this result of data, and no other claim.
func (s *story) assertData(data []client.Object) {
	s.t.Helper()
	controlplane.AssertKept(s.t, admin, data...)
	s.claims(len(data) - 1)
	assert.Equal(s.t, data[len(data)-1].(*corev1.Secret).Data, s.password().Data)
}

func (s *story) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name}
}

func (s *story) password() *corev1.Secret {
	return controlplane.Await(s.t, admin, &corev1.Secret{ObjectMeta: s.meta(s.db.Status.PasswordSecretName)})
}

func (s *story) set() *appsv1.StatefulSet {
	return controlplane.Await(s.t, admin, &appsv1.StatefulSet{ObjectMeta: s.meta("orders")})
}

func (s *story) pod(ordinal int) *corev1.Pod {
	return controlplane.Await(s.t, admin, &corev1.Pod{ObjectMeta: s.meta(fmt.Sprint("orders-", ordinal))})
}
