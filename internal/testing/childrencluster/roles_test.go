package childrencluster

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbacv1ac "k8s.io/client-go/applyconfigurations/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// underRoles returns an operator whose permissions and cache cover only its two namespaces. It lacks the
// rules for the given resources.
func underRoles(t *testing.T, without ...string) *operator {
	o := newOperator(t)
	o.User = "tenant-" + o.home
	o.options.Cache.DefaultNamespaces = map[string]cache.Config{o.home: {}, o.away: {}}
	rules := controlplane.Await(t, admin, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "controller"}}).Rules
	rules = slices.DeleteFunc(rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(without, rule.Resources[0]) })
	for namespace := range o.options.Cache.DefaultNamespaces {
		named := metav1.ObjectMeta{Namespace: namespace, Name: "tenant"}
		controlplane.Create(t, admin, &rbacv1.Role{ObjectMeta: named, Rules: rules})
		controlplane.Create(t, admin, &rbacv1.RoleBinding{
			ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "tenant"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: o.User}},
		})
		o.awaitAccess(true, authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "list", Resource: "secrets"})
	}
	return o
}

// awaitAccess waits until the server allows the operator a request, or denies it.
func (o *operator) awaitAccess(allowed bool, request authorizationv1.ResourceAttributes) {
	o.t.Helper()
	controlplane.Eventually(o.t, func(collect *assert.CollectT) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: o.User, ResourceAttributes: &request}}
		require.NoError(collect, admin.Create(o.t.Context(), review))
		assert.Equal(collect, allowed, review.Status.Allowed)
	})
}

// permit leaves an operator from underRoles only the given verbs in a namespace.
func (o *operator) permit(namespace string, verbs ...string) {
	o.t.Helper()
	role := controlplane.Await(o.t, admin, &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "tenant"}})
	for i := range role.Rules {
		role.Rules[i].Verbs = verbs
	}
	require.NoError(o.t, admin.Update(o.t.Context(), role))
	o.awaitAccess(slices.Contains(verbs, "create"), authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "create", Resource: "secrets"})
}

func (o *operator) setNamespaces() {
	o.configure = func(_ manager.Manager, config *children.Config) error {
		config.Namespaces = []string{o.home, o.away}
		return nil
	}
}

func TestRolesAreEnoughWithConfigNamespaces(t *testing.T) {
	t.Parallel()
	o := underRoles(t)
	o.setNamespaces()
	o.run(func(owner shop) []children.Child {
		name := owner.GetName() + specOf(owner, "suffix")
		return []children.Child{byApply(o.home, name, nil), byUpdate(o.away, name, nil), byUpdate(o.away, "shared", nil, children.Shared())}
	})
	a, b := o.create("a"), o.create("b")
	o.awaitIdle(a)
	o.awaitIdle(b)

	o.setSpec(a, `{"suffix":"2"}`)
	controlplane.AwaitGone(t, admin, configMap(o.home, "a"), configMap(o.away, "a"))
	controlplane.Await(t, admin, configMap(o.away, "a2"))
	require.NoError(t, admin.Delete(t.Context(), a))
	controlplane.AwaitGone(t, admin, a, configMap(o.home, "a2"), configMap(o.away, "a2"))
	strays, err := o.set.Strays(t.Context())
	require.NoError(t, err)
	assert.Empty(t, strays)

	require.NoError(t, admin.Delete(t.Context(), b, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	controlplane.AwaitGone(t, admin, b)
	strays, err = o.set.Strays(t.Context())
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{o.home + "/b", o.away + "/b", o.away + "/shared"}, keysOf(strays))
}

func keysOf(objs []client.Object) (keys []string) {
	for _, obj := range objs {
		keys = append(keys, client.ObjectKeyFromObject(obj).String())
	}
	return keys
}

func TestAChildOutsideConfigNamespacesIsRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	o := underRoles(t)
	o.setNamespaces()
	o.run(wantingAlways(byUpdate(o.home, "inside", nil), byUpdate("default", "outside", nil)))
	o.awaitPass(o.create("a"), func(collect *assert.CollectT, _ children.Report, err error) {
		assert.ErrorIs(collect, err, hashkey.ErrInvalid)
		assert.ErrorContains(collect, err, "Config.Namespaces")
	})
	assert.Empty(t, o.Writes())
}

func TestUnderRolesAForbiddenListPointsToConfigNamespaces(t *testing.T) {
	t.Parallel()
	o := underRoles(t)
	o.run(o.childAway)
	owner := o.create("a")
	o.awaitIdle(owner)
	require.NoError(t, admin.Delete(t.Context(), owner))
	o.awaitError(owner, "forbidden", "Config.Namespaces")
	_, err := o.set.Strays(t.Context())
	assert.ErrorContains(t, err, "Config.Namespaces")

	o.Stop()
	o.setNamespaces()
	o.run(o.childAway)
	controlplane.AwaitGone(t, admin, owner, configMap(o.away, "a"))
}

func TestANamespaceThatWasDeletedWithItsRolesHoldsNoOwnerIfTheControllerMayGetNamespaces(t *testing.T) {
	t.Parallel()
	o := underRoles(t)
	o.setNamespaces()
	o.retry = retryEvery(200 * time.Millisecond)
	r := reporting(t, o)
	r.run(r.childAway)
	owner := r.create("a")
	r.awaitReason(owner, synced)
	away := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.away}}
	require.NoError(t, admin.Delete(t.Context(), away))
	controlplane.AwaitGone(t, admin, away)
	r.awaitAccess(false, authorizationv1.ResourceAttributes{Namespace: r.away, Verb: "list", Resource: "configmaps"})

	require.NoError(t, admin.Delete(t.Context(), owner))
	r.assertDescribes(owner, children.ReasonFailed, "namespace "+r.away+" was deleted", "let the controller get namespaces")

	named := metav1.ObjectMeta{Name: r.User}
	controlplane.Create(t, admin, &rbacv1.ClusterRole{ObjectMeta: named, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"namespaces"}, Verbs: []string{"get"}},
	}})
	controlplane.Create(t, admin, &rbacv1.ClusterRoleBinding{
		ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: named.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: r.User}},
	})
	controlplane.AwaitGone(t, admin, owner)
}

func TestAStaleReadHidesNoForbiddenWrite(t *testing.T) {
	t.Parallel()
	c := start(t, manager.Options{}, func(config *children.Config) {
		config.Kinds = []client.Object{&corev1.ConfigMap{}, &rbacv1.ClusterRole{}}
	})
	c.settle(wanting(byUpdate(c.home, "a", nil)))
	obj := configMap(c.home, "a")
	overtaken := children.Update(obj, func() error {
		controlplane.Patch(t, admin, configMap(c.home, "a"), `{"data":{"theirs":"`+obj.ResourceVersion+`"}}`)
		obj.Data = strs{"ours": "new"}
		return nil
	})
	report, _, err := c.try(overtaken)
	assert.True(t, apierrors.IsConflict(err), "%v", err)
	_, ok := report.Condition("Ready", 1)
	assert.False(t, ok)

	// Nobody may grant a permission that they lack.
	forbidden := children.Apply(rbacv1ac.ClusterRole(c.home).WithRules(rbacv1ac.PolicyRule().WithAPIGroups("").WithResources("nodes").WithVerbs("get")))
	report, _, err = c.try(overtaken, forbidden)
	assert.False(t, apierrors.IsConflict(err), "%v", err)
	ready, ok := report.Condition("Ready", 1)
	assert.True(t, ok)
	assert.Contains(t, ready.Message, "forbidden")
}
