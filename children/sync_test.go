package children_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

func TestSyncCreatesUpdatesAndPrunes(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		report := w.sync(child("home", "b", v1), child("home", "a", v1), child("home", "c", v1))
		assert.Empty(t, cmp.Diff(children.Report{Created: ids("home/a", "home/b", "home/c")}, report, butProblems))
		assert.Len(t, w.requests, 3, "one request for each child")
		assert.Equal(t, hashkey.Ours, marker.Check(w.read("home", "a"), ownerID))
		assert.True(t, ownership.ControlledBy(w.read("home", "a"), w.owner))
		assert.Empty(t, w.owner.Finalizers)

		report = w.sync(child("home", "a", v2), child("home", "b", v1))
		assert.Empty(t, cmp.Diff(children.Report{Updated: ids("home/a"), Deleted: ids("home/c")}, report, butProblems))
		assert.Equal(t, v2, w.read("home", "a").Data)
		assert.Nil(t, w.read("home", "c"))
	})
}

func TestAnIdlePassSendsNoRequestAlsoAfterARestart(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		want := func() []children.Child {
			return []children.Child{child("home", "a", v1), child("away", "a", v1), child("away", "shared", v1, children.Shared())}
		}
		w.sync(want()...)
		w.syncFor(w.newOwner("home", "second"), child("away", "shared", v1, children.Shared()))
		for range 2 {
			assert.Zero(t, w.sync(want()...))
			assert.Empty(t, w.requests)
			w.restart()
		}
		assert.Empty(t, w.takeEvents())
	})
}

// Each case changes the owner's child, and the next pass wants it with new data.
func TestWhatSyncDoesWithTheObjectAtAWantedName(t *testing.T) {
	unstamp := func(obj *corev1.ConfigMap) { obj.Labels, obj.Annotations = nil, nil }
	disown := func(obj *corev1.ConfigMap) { unstamp(obj); obj.OwnerReferences = nil }
	stampFor := func(owner, child string) func(*corev1.ConfigMap) {
		return func(obj *corev1.ConfigMap) {
			obj.Annotations[markerKey] = "kinship:v1:stamp owner=Deployment.apps/home/" + owner + " child=home/" + child
		}
	}
	setRefs := func(refs ...metav1.OwnerReference) func(*corev1.ConfigMap) {
		return func(obj *corev1.ConfigMap) { obj.OwnerReferences = refs }
	}
	annotate := func(key, value string) func(*corev1.ConfigMap) {
		return func(obj *corev1.ConfigMap) { metav1.SetMetaDataAnnotation(&obj.ObjectMeta, key, value) }
	}
	type edits = []func(*corev1.ConfigMap)
	const updated, pending, controlled = "updated", "pending", "controlled"
	for name, c := range map[string]struct {
		edits          edits
		plain, adopted string // or the verdict of the conflict
	}{
		"its label was stripped":             {edits{func(obj *corev1.ConfigMap) { obj.Labels = nil }}, updated, updated},
		"its stamp was erased":               {edits{func(obj *corev1.ConfigMap) { obj.Annotations = nil }}, updated, updated},
		"it has only the ref":                {edits{unstamp}, updated, updated},
		"it has only the stamp":              {edits{setRefs()}, updated, updated},
		"its ref is to an earlier owner":     {edits{setRefs(refTo("Deployment", "app", "old", true))}, pending, updated},
		"it is a user's":                     {edits{disown}, "Unmarked", updated},
		"it is an earlier owner's, no stamp": {edits{unstamp, setRefs(refTo("Deployment", "app", "old", true))}, "Unmarked", updated},
		"it has only the label":              {edits{setRefs(), func(obj *corev1.ConfigMap) { obj.Annotations = nil }}, "Damaged", updated},
		"it is a copy, with the ref":         {edits{stampFor("app", "original")}, "Cloned", updated},
		"it is another owner's":              {edits{stampFor("other", "a")}, "Foreign", "Foreign"},
		"a later release stamped it":         {edits{annotate(markerKey, "kinship:v2:stamp")}, "Damaged", "Damaged"},
		"another controller took it":         {edits{setRefs(refTo("StatefulSet", "app", "other", true))}, controlled, controlled},
		"it is another controller's":         {edits{unstamp, setRefs(refTo("Deployment", "other", "other", true))}, controlled, controlled},
		"it has a plain ref to another":      {edits{unstamp, setRefs(refTo("StatefulSet", "db", "other", false))}, "Unmarked", "Foreign"},
		"it has another Marker's stamp":      {edits{disown, annotate("other", "kinship:v1:stamp owner=Pod/home/p child=home/a")}, "Foreign", "Foreign"},
		"it has another Marker's cut stamp":  {edits{disown, annotate("other", "kinship:v1:stamp own")}, "Damaged", "Damaged"},
	} {
		for option, want := range map[children.Option]string{nil: c.plain, children.Adopt(): c.adopted} {
			t.Run(name+map[bool]string{true: ", with Adopt"}[option != nil], func(t *testing.T) {
				inBothStyles(t, func(t *testing.T, w *world, child style) {
					w.sync(child("home", "a", v1))
					w.edit("home", "a", func(obj *corev1.ConfigMap) {
						for _, edit := range c.edits {
							edit(obj)
						}
					})
					report, err := w.try(child("home", "a", v2, option))
					if want == updated {
						require.NoError(t, err)
						now := w.read("home", "a")
						assert.Equal(t, v2, now.Data)
						assert.Equal(t, hashkey.Of(ownerID), now.Labels[markerKey])
						assert.Equal(t, hashkey.Ours, marker.Check(now, ownerID))
						assert.True(t, ownership.ControlledBy(now, w.owner))
						assert.Len(t, now.OwnerReferences, 1)
						assert.Equal(t, ids("home/a"), report.Updated)
						w.sync(child("home", "a", v2, option))
						assert.Empty(t, w.requests)
						return
					}
					assert.Empty(t, w.writes())
					var conflict *hashkey.ConflictError
					var other *ownership.ControlledError
					switch want {
					case pending:
						require.NoError(t, err)
						assert.Equal(t, ids("home/a"), report.Pending)
						return
					case controlled:
						require.ErrorAs(t, err, &other)
					default:
						require.ErrorAs(t, err, &conflict)
						assert.Equal(t, want, conflict.Verdict.String())
					}
					assert.ErrorContains(t, err, "child ConfigMap/home/a of Deployment.apps/home/app")
					assert.Contains(t, strings.Join(w.takeEvents(), "\n"), "Warning Conflict ConfigMap/home/a")
				})
			})
		}
	}
}

func TestATerminatingChildIsAwaited(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.sync(child("home", "a", v1), child("home", "old", v1))
		w.edit("home", "a", func(obj *corev1.ConfigMap) { obj.Finalizers = []string{"other.example/hold"} })
		require.NoError(t, w.Delete(t.Context(), w.read("home", "a")))
		assert.Equal(t, ids("home/a", "home/old"), w.sync(child("home", "a", v2)).Pending)
		assert.Empty(t, w.requests)

		w.edit("home", "a", func(obj *corev1.ConfigMap) { obj.Finalizers = nil })
		assert.Empty(t, cmp.Diff(children.Report{Created: ids("home/a"), Deleted: ids("home/old")}, w.sync(child("home", "a", v2)), butProblems))
	})
}

func TestANameThatTheCacheLacksIsJudgedLive(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.freezeCache()
		w.sync(child("home", "ours", v1))
		users := create(w, &corev1.ConfigMap{ObjectMeta: named("home", "users")})
		report, err := w.try(child("home", "ours", v2), child("home", "users", v2))
		var conflict *hashkey.ConflictError
		assert.ErrorAs(t, err, &conflict)
		assert.Equal(t, ids("home/ours"), report.Updated)
		assert.Equal(t, users.ResourceVersion, w.read("home", "users").ResourceVersion)

		w.refuse("get ConfigMap", assert.AnError)
		_, err = w.try(child("home", "users", v2))
		assert.ErrorIs(t, err, assert.AnError)

		w.once("get ConfigMap", func() { require.NoError(t, w.Delete(t.Context(), users)) })
		_, err = w.try(child("home", "users", v2))
		assert.Error(t, err, "so that the pass is retried")
	})
}

func TestAWriteFromAStaleCacheChangesNothing(t *testing.T) {
	for name, meanwhile := range map[string]func(w *world){
		"it was deleted": func(w *world) { require.NoError(w.t, w.Delete(w.t.Context(), w.read("home", "a"))) },
		"a user replaced it": func(w *world) {
			require.NoError(w.t, w.Delete(w.t.Context(), w.read("home", "a")))
			create(w, &corev1.ConfigMap{ObjectMeta: named("home", "a")})
		},
		"it was orphaned": func(w *world) { w.edit("home", "a", func(obj *corev1.ConfigMap) { obj.OwnerReferences = nil }) },
	} {
		t.Run(name, func(t *testing.T) {
			inBothStyles(t, func(t *testing.T, w *world, child style) {
				w.sync(child("home", "a", v1))
				w.freezeCache()
				meanwhile(w)
				before := w.read("home", "a")
				_, err := w.try(child("home", "a", v2))
				assert.Error(t, err)
				_, _ = w.try()
				assert.Empty(t, cmp.Diff(before, w.read("home", "a")))
			})
		})
	}
}

func TestAStaleOwnerDeletesAdoptsAndLeaksNothing(t *testing.T) {
	for name, meanwhile := range map[string]func(w *world){
		"edited":     func(w *world) { w.patchOwner(`{"metadata":{"labels":{"a":"b"}}}`) },
		"gone":       (*world).dropOwner,
		"re-created": func(w *world) { w.dropOwner(); w.newOwner("home", "app") },
	} {
		t.Run(name, func(t *testing.T) {
			inBothStyles(t, func(t *testing.T, w *world, child style) {
				w.syncFor(w.newOwner("home", "second"), child("away", "shared", v1, children.Shared()))
				w.sync(child("home", "orphan", v1), child("unwanted", "a", v1))
				w.edit("home", "orphan", func(obj *corev1.ConfigMap) { obj.OwnerReferences = nil })
				create(w, &corev1.ConfigMap{ObjectMeta: named("home", "users")})
				meanwhile(w)
				_, err := w.try(child("home", "orphan", v1), child("home", "users", v1, children.Adopt()),
					child("away", "new", v1), child("away", "shared", v1, children.Shared()))
				assert.True(t, apierrors.IsConflict(err), err)
				assert.Equal(t, 1, strings.Count(err.Error(), "reconcile it again"))
				assert.Equal(t, []string{"get Deployment/home/app"}, w.requests)
				assert.Empty(t, w.takeEvents())
			})
		})
	}
}

func TestAnOwnerThatCannotBeReadIsNotConfirmed(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("home", "a", v1))
	w.refuse("get Deployment", assert.AnError)
	_, err := w.try(byUpdate("away", "a", v1), byUpdate("away", "b", v1))
	assert.ErrorIs(t, err, assert.AnError, "from the check after the creates")
	_, err = w.try()
	assert.ErrorIs(t, err, assert.AnError)
	assert.Empty(t, w.writes())
}

func TestTheOwnerIsConfirmedAgainAfterALiveReadOfAChild(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.freezeCache()
		w.sync(child("home", "a", v1))
		w.once("get ConfigMap", func() {
			w.deleteOwner(metav1.DeletePropagationOrphan)
			w.collect()
		})
		_, err := w.try(child("away", "first", v1), child("home", "a", v1))
		assert.True(t, apierrors.IsConflict(err), err)
		assert.Empty(t, w.read("home", "a").OwnerReferences)
	})
}

func TestTheOwnerIsConfirmedBeforeEachAdoption(t *testing.T) {
	w := newWorld(t)
	create(w, &corev1.ConfigMap{ObjectMeta: named("home", "a")})
	create(w, &corev1.ConfigMap{ObjectMeta: named("home", "b")})
	w.once("create", func() {
		w.deleteOwner(metav1.DeletePropagationOrphan)
		w.collect()
	})
	_, err := w.try(byUpdate("home", "a", v1, children.Adopt()), byUpdate("home", "new", v1), byUpdate("home", "b", v1, children.Adopt()))
	assert.True(t, apierrors.IsConflict(err), err)
	w.collect()
	assert.NotNil(t, w.read("home", "a"))
	assert.NotNil(t, w.read("home", "b"))
}

func TestChildrenOfSeveralKindsMayShareAName(t *testing.T) {
	w := newWorld(t)
	secret, role := &corev1.Secret{ObjectMeta: named("home", "a")}, &rbacv1.ClusterRole{ObjectMeta: named("", "a")}
	assert.Len(t, w.sync(byUpdate("home", "a", v1), children.Update(secret, nil), children.Update(role, nil)).Created, 3)
	assert.Empty(t, role.OwnerReferences, "a cluster-scoped object can't refer to a namespaced owner")
	assert.Equal(t, ids("home/a"), w.sync(children.Update(secret, nil), children.Update(role, nil)).Deleted)

	// The same object again, after its child was deleted.
	require.NoError(t, w.Delete(t.Context(), secret.DeepCopy()))
	assert.Len(t, w.sync(children.Update(secret, nil)).Created, 1)
}

func TestAClusterScopedOwnerHoldsEveryChildByRef(t *testing.T) {
	w := newWorld(t, func(c *children.Config) { c.Owner, c.Finalizer = &corev1.Namespace{}, children.Config{}.Finalizer })
	owner, role := create(w, &corev1.Namespace{ObjectMeta: named("", "team")}), &rbacv1.ClusterRole{ObjectMeta: named("", "a")}
	_, err := w.set.Sync(t.Context(), owner, byApply("here", "a", v1), byUpdate("there", "a", v1), children.Update(role, nil))
	require.NoError(t, err)
	report, err := w.set.Sync(t.Context(), owner, byApply("here", "a", v1), children.Update(role, nil))
	require.NoError(t, err)
	assert.Equal(t, ids("there/a"), report.Deleted)
	require.NoError(t, w.Delete(t.Context(), owner))
	w.collect()
	assert.Nil(t, w.read("here", "a"))
	assert.False(t, w.exists(role))
}

func untyped(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion(apiVersion)
	obj.SetKind(kind)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func TestTypedAndUnstructuredObjectsMix(t *testing.T) {
	byUnstructured := func(namespace, name string, data strs, opts ...children.Option) children.Child {
		obj := untyped("v1", "ConfigMap", namespace, name)
		return children.Update(obj, func() error { return unstructured.SetNestedStringMap(obj.Object, data, "data") }, opts...)
	}
	for kindName, kind := range map[string]client.Object{"typed": &corev1.ConfigMap{}, "Unstructured": untyped("v1", "ConfigMap", "", "")} {
		for childName, child := range map[string]style{"typed": byUpdate, "Unstructured": byUnstructured, "applied": byApply} {
			t.Run(kindName+" kind, "+childName+" child", func(t *testing.T) {
				w := newWorld(t, func(c *children.Config) { c.Kinds = []client.Object{kind} })
				owner := untyped("apps/v1", "Deployment", "home", "app")
				require.NoError(t, w.Get(t.Context(), client.ObjectKeyFromObject(owner), owner))
				for _, step := range []struct {
					data strs
					want children.Report
				}{{v1, children.Report{Created: ids("away/a")}}, {v2, children.Report{Updated: ids("away/a")}}, {v2, children.Report{}}} {
					w.requests = nil
					report, err := w.set.Sync(t.Context(), owner, child("away", "a", step.data))
					require.NoError(t, err)
					assert.Empty(t, cmp.Diff(step.want, report))
				}
				assert.Empty(t, w.requests)
				assert.True(t, finalizer.In(owner))
			})
		}
	}
}

func TestSyncChangesOnlyTheOwnersMarksAndVersion(t *testing.T) {
	w := newWorld(t)
	w.patchOwner(`{"metadata":{"finalizers":["other.example/a"]}}`)
	w.rereadOwner()
	w.owner.Status.Replicas, w.owner.Labels = 7, strs{"only": "in-memory"}
	want := w.owner.DeepCopy()
	assert.Equal(t, ids("away/a"), w.sync(byUpdate("away", "a", v1)).Created)
	want.Finalizers, want.ResourceVersion = []string{"other.example/a", "example.com/cleanup"}, w.owner.ResourceVersion
	stored := w.stored(ownerID.String())
	want.Annotations, want.Generation = strs{witnessKey: stored.GetAnnotations()[witnessKey]}, stored.GetGeneration()
	assert.Empty(t, cmp.Diff(want, w.owner))
	assert.NoError(t, w.Status().Update(t.Context(), w.owner))
}

func TestAFailedChildHoldsBackOnlyThePruningInItsNamespace(t *testing.T) {
	w := newWorld(t)
	secret := &corev1.Secret{ObjectMeta: named("home", "old")}
	w.sync(byUpdate("home", "old", v1), byUpdate("away", "old", v1), children.Update(secret, nil))
	broken := children.Update(&corev1.ConfigMap{ObjectMeta: named("home", "new")}, func() error {
		return errors.Join(assert.AnError, errors.New(strings.Repeat("é", 2000)))
	})
	report, err := w.try(broken, byUpdate("home", "fine", v1))
	assert.ErrorIs(t, err, assert.AnError)
	want := children.Report{Created: ids("home/fine"), Deleted: ids("away/old"), Pending: append(ids("home/old"), names.MustParseID("Secret/home/old"))}
	assert.Empty(t, cmp.Diff(want, report, butProblems))
	notes := w.takeEvents()
	require.Len(t, notes, 1)
	assert.LessOrEqual(t, len(strings.TrimPrefix(notes[0], "Warning Failed ")), 1024)
}

func TestSyncWorksOnThePlainFakeClient(t *testing.T) {
	owner := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "home", Name: "app", UID: "1"}}
	c := fake.NewClientBuilder().WithObjects(owner).Build()
	set, err := children.New(children.Config{Owner: owner, Kinds: []client.Object{&corev1.ConfigMap{}}, Marker: marker, Finalizer: finalizer, Client: c, Live: c})
	require.NoError(t, err)
	_, err = set.Sync(t.Context(), owner, byUpdate("home", "a", v1), byUpdate("away", "a", v1))
	require.NoError(t, err)
	report, err := set.Sync(t.Context(), owner, byUpdate("home", "a", v2))
	require.NoError(t, err)
	assert.Empty(t, cmp.Diff(children.Report{Updated: ids("home/a"), Deleted: ids("away/a")}, report, butProblems))
}
