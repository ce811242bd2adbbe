package childrencluster

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// witnesses returns the ControllerRevisions in a namespace whose names have the text.
func witnesses(t testing.TB, namespace, text string) (found []client.Object) {
	var revisions appsv1.ControllerRevisionList
	require.NoError(t, admin.List(t.Context(), &revisions, client.InNamespace(namespace)))
	for _, revision := range revisions.Items {
		if strings.Contains(revision.Name, text) {
			found = append(found, &revision)
		}
	}
	return found
}

func TestTheCascadePolicyHoldsWhileTheControllerIsDownAndNoChildHasARef(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		away bool
		opts []children.Option
	}{
		"in another namespace":  {away: true},
		"shared":                {opts: []children.Option{children.Shared()}},
		"deleted first":         {opts: []children.Option{children.DeleteFirst()}},
		"data that is given up": {opts: []children.Option{children.Retain()}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOperator(t)
			o.setDeleteData(always)
			namespace := o.home
			if tc.away {
				namespace = o.away
			}
			want := func(owner shop) []children.Child {
				return []children.Child{byApply(namespace, owner.GetName(), nil, tc.opts...)}
			}
			o.run(want)
			var owners []client.Object
			for _, policy := range controlplane.Policies {
				owner := o.create(strings.ToLower(string(policy)))
				o.awaitIdle(owner)
				owners = append(owners, owner)
			}
			kept, made := controlplane.Await(t, admin, configMap(namespace, "orphan")), witnesses(t, o.home, "")
			require.Len(t, made, len(owners))
			awaitCollector(t, made[0])
			o.Stop()

			for i, policy := range controlplane.Policies {
				deleteBy(t, owners[i], policy)
			}
			o.run(want)
			controlplane.AwaitGone(t, admin, slices.Concat(owners, made, []client.Object{configMap(namespace, "background"), configMap(namespace, "foreground")})...)
			controlplane.AssertUntouched(t, admin, kept)
		})
	}
}

func TestEachSetOfAnOwnerLearnsOfAnOrphaningDelete(t *testing.T) {
	t.Parallel()
	owner, away := newOwner(t), controlplane.Namespace(t, admin)
	first, second := unwatched(t, "example.com/first"), unwatched(t, "example.com/second")
	first(owner, byUpdate(owner.Namespace, "with-ref", nil), byUpdate(away, "first", nil))
	second(owner, byUpdate(away, "second", nil))
	kept, made := stored(t, admin, configMap(away, "first"), configMap(away, "second")), witnesses(t, owner.Namespace, "")
	require.Len(t, made, 1, "a child's ref is sign enough for the first")
	awaitCollector(t, made[0], kept[0])

	deleteBy(t, owner, metav1.DeletePropagationOrphan)
	first(owner)
	second(owner)
	controlplane.AwaitGone(t, admin, owner, made[0])
	controlplane.AssertUntouched(t, admin, kept...)
}

func TestAClusterScopedOwnersWitnessIsInTheDefaultNamespace(t *testing.T) {
	t.Parallel()
	home := controlplane.Namespace(t, admin)
	owner := controlplane.Create(t, admin, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: home}})
	pass := func() {
		set, err := children.New(children.Config{
			Owner: owner, Kinds: []client.Object{&corev1.ConfigMap{}}, Marker: marker, Finalizer: finalizer, Client: admin, Live: admin,
		})
		require.NoError(t, err)
		_, err = set.Sync(t.Context(), controlplane.Await(t, admin, owner), byApply(home, "a", nil, children.Shared()))
		require.NoError(t, err)
	}
	pass()
	kept, made := controlplane.Await(t, admin, configMap(home, "a")), witnesses(t, metav1.NamespaceDefault, home)
	require.Len(t, made, 1)
	awaitCollector(t, made[0])

	deleteBy(t, owner, metav1.DeletePropagationOrphan)
	pass()
	controlplane.AwaitGone(t, admin, owner, made[0])
	controlplane.AssertUntouched(t, admin, kept)
}

func TestARestoredOwnerGetsANewWitness(t *testing.T) {
	t.Parallel()
	pass, former, away := unwatched(t, markerKey), newOwner(t), controlplane.Namespace(t, admin)
	pass(former, byApply(away, "former", nil))
	home := controlplane.Namespace(t, admin)
	owner := controlplane.Restore(t, admin, controlplane.Await(t, admin, former), home)
	controlplane.Restore(t, admin, witnesses(t, former.Namespace, "")[0], home)

	pass(owner, byApply(away, "restored", nil))
	assert.Len(t, witnesses(t, home, ""), 2)
	deleteBy(t, owner, metav1.DeletePropagationBackground)
	pass(owner)
	controlplane.AwaitGone(t, admin, owner, configMap(away, "restored")) // the restored witness has no ref, and is not asked
}

func TestAPassDuringAnOrphaningDeleteLeavesNoRefForTheCollector(t *testing.T) {
	t.Parallel()
	for _, holder := range []string{"its own finalizer", "another finalizer"} {
		for _, write := range []string{"creates a child", "gives a ref back"} {
			t.Run(holder+" "+write, func(t *testing.T) {
				t.Parallel()
				c := &controller{Operator: &controlplane.Operator{User: "controller"}, t: t, owner: newOwner(t)}
				c.home = c.owner.Namespace
				var armed atomic.Bool
				c.Refuse = func(request *http.Request) bool {
					if request.Method == http.MethodPatch && strings.HasSuffix(request.URL.Path, "/late") && armed.Swap(false) {
						deleteBy(t, c.owner, metav1.DeletePropagationOrphan)
						c.awaitCached(controlplane.Await(t, admin, c.owner))
					}
					return false
				}
				c.startSet(manager.Options{})
				want, late := []children.Child{byApply(c.home, "early", nil)}, configMap(c.home, "late")
				if holder == "its own finalizer" {
					want = append(want, byApply(c.home, "shared", nil, children.Shared()))
				} else {
					c.patch(c.owner, `{"metadata":{"finalizers":["example.com/theirs"]}}`)
				}
				c.settle(wanting(want...))
				if want = append(want, byApply(c.home, "late", nil)); write == "gives a ref back" {
					c.settle(wanting(want...))
					c.patch(late, `{"metadata":{"ownerReferences":null}}`)
				}
				awaitCollector(t, late)

				armed.Store(true)
				_, _, _ = c.try(want...) // whether it fails depends on how soon it learns of the delete
				require.False(t, armed.Load(), "the pass did not write the child")
				c.owner = controlplane.Await(t, admin, c.owner)
				c.awaitCached(controlplane.Await(t, admin, late))
				c.settle(wanting(want...))
				kept := stored(t, admin, configMap(c.home, "early"), late)
				assert.Empty(t, kept[1].GetOwnerReferences())

				if holder == "another finalizer" {
					controlplane.Patch(t, admin, c.owner, `{"metadata":{"finalizers":null}}`)
				}
				controlplane.AwaitGone(t, admin, c.owner)
				controlplane.AssertKept(t, admin, kept...)
			})
		}
	}
}

func TestAWitnessThatIsForbiddenIsAnErrorThatHoldsBackNoChild(t *testing.T) {
	t.Parallel()
	o := underRoles(t, "controllerrevisions")
	o.setNamespaces()
	o.run(func(owner shop) []children.Child {
		return []children.Child{byApply(o.away, "a", strs{"text": specOf(owner, "text")}), byApply(o.home, "first", nil, children.DeleteFirst())}
	})
	owner := o.create("a")
	o.setSpec(owner, `{"text":"new"}`)
	made := stored(t, admin, configMap(o.home, "first"), controlplane.Await(t, admin, configMap(o.away, "a"), hasText("new")))
	o.awaitPass(owner, func(collect *assert.CollectT, _ children.Report, err error) {
		assert.True(collect, apierrors.IsForbidden(err), err)
		assert.ErrorContains(collect, err, "create, get and delete on controllerrevisions")
	})
	deleteBy(t, owner, metav1.DeletePropagationBackground)
	controlplane.AwaitGone(t, admin, append(made, owner)...)
}
