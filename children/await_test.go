package children_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/ownership"
)

func isReady(obj *corev1.ConfigMap) bool { return obj.Labels["ready"] == "true" }

func (w *world) makeReady(namespace, name string) {
	w.edit(namespace, name, func(obj *corev1.ConfigMap) { obj.Labels["ready"] = "true" })
}

func TestLaterChildrenAndPruningWaitForAnAwaitedChild(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.sync(child("home", "server", v1), child("away", "old", v1))
		users := create(w, &corev1.ConfigMap{ObjectMeta: named("home", "users")})
		want := func() []children.Child {
			return []children.Child{
				child("home", "config", v1), child("home", "job", v1, children.Await(isReady)),
				child("home", "server", v2), child("home", "new", v1), child("home", "users", v1, children.Adopt()),
			}
		}
		pending := ids("away/old", "home/job", "home/new", "home/server", "home/users")
		assert.Empty(t, cmp.Diff(children.Report{Created: ids("home/config", "home/job"), Pending: pending}, w.sync(want()...), butProblems))
		assert.Empty(t, cmp.Diff(children.Report{Pending: pending}, w.sync(want()...), butProblems))
		assert.Empty(t, w.requests)
		assert.Equal(t, users.ResourceVersion, w.read("home", "users").ResourceVersion)

		w.makeReady("home", "job")
		assert.Empty(t, cmp.Diff(
			children.Report{Created: ids("home/new"), Updated: ids("home/server", "home/users"), Deleted: ids("away/old")}, w.sync(want()...)))
	})
}

func TestAwaitAndIntoSeeOnlyAChildThatIsAsWanted(t *testing.T) {
	for name, setUp := range map[string]func(*world) []children.Child{
		"its write fails": func(w *world) []children.Child { w.refuse("apply", assert.AnError); return nil },
		"it is being deleted": func(w *world) []children.Child {
			w.edit("home", "a", func(obj *corev1.ConfigMap) { obj.Finalizers = []string{"other.example/hold"} })
			require.NoError(w.t, w.Delete(w.t.Context(), w.read("home", "a")))
			return nil
		},
		"it is held back": func(*world) []children.Child {
			return []children.Child{byApply("home", "first", v1, children.Await(isReady))}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sync(byApply("home", "a", v1))
			var got corev1.ConfigMap
			never := children.Await(func(*corev1.ConfigMap) bool { return assert.Fail(t, "Await saw it") })
			report, _ := w.try(append(setUp(w), byApply("home", "a", v2, never, children.Into(&got)), byApply("home", "later", v1))...)
			assert.Zero(t, got)
			assert.Contains(t, report.Pending, ids("home/later")[0])
			assert.Nil(t, w.read("home", "later"))
		})
	}
}

func TestAwaitAndIntoGetCopiesInTheTypeThatTheyAskFor(t *testing.T) {
	o := newOperator(t)
	o.run(nil)
	for _, pass := range []string{"the server's reply", "the cache's", "the cache's again"} {
		var typed corev1.ConfigMap
		var generic unstructured.Unstructured
		scribble := children.Await(func(obj *corev1.ConfigMap) bool { obj.Data["v"] = "scribbled"; return true })
		hasKind := children.Await(func(obj *unstructured.Unstructured) bool { return obj.GetKind() == "ConfigMap" })
		report := o.sync(byApply("home", "a", v1, scribble, hasKind, children.Into(&typed), children.Into(&generic)))
		assert.Empty(t, report.Pending, pass)
		assert.Equal(t, v1, typed.Data, pass)
		assert.Equal(t, o.read("home", "a").UID, generic.GetUID(), pass)
		typed.Data["v"] = "scribbled"
		o.awaitCache(o.read("home", "a"))
	}
}

func TestAStaleOwnerCreatesNoAwaitedChild(t *testing.T) {
	w := newWorld(t)
	w.patchOwner(`{"metadata":{"labels":{"migrated":"true"}}}`)
	_, err := w.try(byApply("home", "job", v1, children.Await(isReady)))
	assert.True(t, apierrors.IsConflict(err), err)
	assert.Empty(t, w.writes())
}

func TestWatchBringsAPassWhenAnAwaitedChildIsReady(t *testing.T) {
	o := newOperator(t)
	o.run(func() []children.Child {
		return []children.Child{byApply("home", "job", v1, children.Await(isReady)), byApply("home", "server", v1)}
	})
	o.awaitData("home", "job", v1)
	o.makeReady("home", "job")
	o.awaitData("home", "server", v1)
}

func TestKeepChangesOnlyAChildsMarks(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.sync(child("home", "no-ref", v1), child("home", "no-stamp", v1), child("home", "shared", v1, children.Shared()))
		w.edit("home", "no-ref", func(obj *corev1.ConfigMap) { obj.OwnerReferences, obj.Data = nil, v2 })
		w.edit("home", "no-stamp", func(obj *corev1.ConfigMap) { obj.Labels, obj.Annotations = nil, nil })
		got := &corev1.ConfigMap{ObjectMeta: named("home", "no-ref")}
		want := []children.Child{children.Keep(got), byKeep("home", "no-stamp", nil), byKeep("home", "shared", nil)}
		assert.Empty(t, cmp.Diff(children.Report{Updated: ids("home/no-ref", "home/no-stamp")}, w.sync(want...), butProblems))
		assert.Equal(t, v2, got.Data)
		assert.True(t, ownership.ControlledBy(got, w.owner))
		assert.Equal(t, hashkey.Ours, marker.Check(w.read("home", "no-stamp"), ownerID))
		w.sync(want...)
		assert.Empty(t, w.requests)
		assert.True(t, finalizer.In(w.owner))
	})
}

func TestKeepFindsNothingAtANameThatIsFreeOrSomebodyElses(t *testing.T) {
	w := newWorld(t)
	create(w, &corev1.ConfigMap{ObjectMeta: named("home", "users")})
	second := w.newOwner("home", "second")
	w.syncFor(second, byUpdate("home", "theirs", v1), byUpdate("home", "shared", v1, children.Shared()))
	for _, name := range []string{"free", "users", "theirs", "shared"} {
		obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "home", Name: name, UID: "from an earlier pass"}}
		assert.Zero(t, w.sync(children.Keep(obj, retain)), name)
		assert.Empty(t, obj.UID, name)
		assert.Empty(t, w.requests, name)
		assert.Equal(t, ids("home/"+name), w.sync(children.Keep(obj, children.Await(isReady))).Pending)
	}
}

func TestKeepGetsItsChildEvenBehindAnAwaitedOne(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("home", "password", v1))
	got := &corev1.ConfigMap{ObjectMeta: named("home", "password")}
	w.sync(byUpdate("home", "job", v1, children.Await(isReady)), children.Keep(got))
	assert.Equal(t, v1, got.Data)
}

func TestTheFinalizerStaysForAKeptChildThatTheCacheLacks(t *testing.T) {
	w := newWorld(t)
	w.freezeCache()
	w.sync(byUpdate("home", "a", v1, retain))
	w.sync(byKeep("home", "a", nil))
	assert.True(t, finalizer.In(w.owner))
}

func TestAMisusedOptionIsAnErrorThatSaysWhy(t *testing.T) {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: named("home", "claim")}
	for cause, child := range map[string]children.Child{
		"only one of Retain":               byUpdate("home", "b", v1, retain, children.DeleteFirst()),
		"can't have Retain or DeleteFirst": byUpdate("home", "b", v1, retain, children.Shared()),
		"wait for its pods for ever":       children.Update(claim, nil, children.DeleteFirst()),
		"can't have Shared or Adopt":       byKeep("home", "b", nil, children.Adopt()),
		"only Apply takes Into":            byUpdate("home", "b", v1, children.Into(&corev1.ConfigMap{})),
		"is for a *v1.Secret":              byApply("home", "b", v1, children.Await(func(*corev1.Secret) bool { return true })),
		"*v1.PartialObjectMetadata":        byApply("home", "b", v1, children.Into(metadataOnly("ConfigMap"))),
		"a function that takes a pointer":  byApply("home", "b", v1, children.Await(func(client.Object) bool { return true })),
		"give Await a function":            byApply("home", "b", v1, children.Await[*corev1.ConfigMap](nil)),
		"and Into such a pointer":          byApply("home", "b", v1, children.Into(nil)),
	} {
		w := newWorld(t, func(c *children.Config) { c.Kinds = append(c.Kinds, claim) })
		_, err := w.try(byUpdate("home", "a", v1), child)
		assert.ErrorIs(t, err, hashkey.ErrInvalid)
		assert.ErrorContains(t, err, cause)
		assert.Empty(t, w.requests)
	}
}
