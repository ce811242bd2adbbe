package children_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/children/childrentest"
)

const (
	noteKey = markerKey + ".wanted-by"
	pause   = `{"spec":{"paused":true}}`

	homeClaim, awayClaim = "PersistentVolumeClaim/home/data", "PersistentVolumeClaim/away/data"
	awayNamespace        = "Namespace/away"
	widgets, homeWidget  = "CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com", "Widget.example.com/home/a"
)

func always(_, _ client.Object) bool { return true }

func onDelete(owner, _ client.Object) bool { return owner.GetDeletionTimestamp() != nil }

// unlessPaused lets a paused owner stand for one whose policy says to keep the data.
func unlessPaused(owner, _ client.Object) bool { return !owner.(*appsv1.Deployment).Spec.Paused }

func deleting(deleteData func(owner, child client.Object) bool) func(*children.Config) {
	return func(c *children.Config) { c.DeleteData = deleteData }
}

// newDataWorld has the kinds that are data, and the custom kind Widget.
func newDataWorld(t *testing.T, edits ...func(*children.Config)) *world {
	kinds := ofKinds(&corev1.Namespace{}, objectNamed(widgets), &corev1.ConfigMap{}, &corev1.PersistentVolumeClaim{}, &corev1.PersistentVolume{}, objectNamed(homeWidget))
	// A Cluster serves the kinds of the objects that it starts with.
	cluster := childrentest.New(nil, objectNamed("Widget.example.com/other/other"), objectNamed(strings.Replace(widgets, "widgets", "others", 1)))
	return newWorldOn(t, cluster, append([]func(*children.Config){kinds}, edits...)...)
}

func claimIDs(namespace string, n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprintf("PersistentVolumeClaim/%s/data-%d", namespace, i))
	}
	return all
}

func bareAll(ids []string, opts ...children.Option) (want []children.Child) {
	for _, id := range ids {
		want = append(want, bare(id, opts...))
	}
	return want
}

// forClaims runs a test for each way in which a claim can be held.
func forClaims(t *testing.T, test func(t *testing.T, claims []string, option children.Option)) {
	t.Run("retained", func(t *testing.T) { test(t, claimIDs("home", 3), retain) })
	t.Run("with a ref", func(t *testing.T) { test(t, claimIDs("home", 3), nil) })
	t.Run("in another namespace", func(t *testing.T) { test(t, claimIDs("away", 3), nil) })
}

func TestSomeKindsAreNotPrunedButGoWithTheirOwner(t *testing.T) {
	for _, id := range []string{homeClaim, awayClaim, "PersistentVolume/data", awayNamespace, widgets} {
		for _, option := range []children.Option{nil, children.Shared()} {
			t.Run(id, func(t *testing.T) {
				w := newDataWorld(t)
				w.sync(bare(id, option), bare("ConfigMap/away/a"))
				for range 2 {
					assert.Equal(t, []string{id}, texts(w.sync(bare("ConfigMap/away/a")).Retained))
				}
				assert.Empty(t, w.requests)
				require.NotNil(t, w.stored(id))
				w.finishDelete(background)
				assert.Nil(t, w.stored(id))
			})
		}
	}
}

func TestAnUnwantedClaimKeepsWhatTiesItToItsOwner(t *testing.T) {
	for _, id := range []string{homeClaim, awayClaim} {
		w := newDataWorld(t)
		w.sync(bare(id))
		w.patchAsUser(objectNamed(id), `{"metadata":{"ownerReferences":null}}`)
		w.sync()
		w.sync()
		assert.Empty(t, w.requests, id)
		assert.Equal(t, id == awayClaim, finalizer.In(w.owner), id)
		assert.Equal(t, id == homeClaim, metav1.IsControlledBy(w.stored(id), w.owner), id)
	}
}

func TestAScaleDownDeletesOnlyWhatTheLatestOwnerGivesUp(t *testing.T) {
	forClaims(t, func(t *testing.T, claims []string, option children.Option) {
		w := newDataWorld(t, deleting(unlessPaused))
		w.sync(bareAll(claims, option)...)
		w.patchOwner(pause)
		_, err := w.try(bare(claims[0], option))
		assert.True(t, apierrors.IsConflict(err), err)
		w.rereadOwner()
		assert.Equal(t, claims[1:], texts(w.sync(bare(claims[0], option)).Retained))
		assert.Empty(t, w.requests)

		w.patchOwner(`{"spec":{"paused":false}}`)
		w.rereadOwner()
		assert.Equal(t, claims[1:], texts(w.sync(bare(claims[0], option)).Deleted))
		assert.Equal(t, claims[:1], w.surviving(claims...))
	})
}

func TestAnEditStopsTheDeletionOfDataAtTheNextChild(t *testing.T) {
	forClaims(t, func(t *testing.T, claims []string, option children.Option) {
		w := newDataWorld(t, deleting(always))
		w.sync(bareAll(claims, option)...)
		w.once("delete", func() { w.patchOwner(`{"spec":{"replicas":3}}`) })
		_, err := w.try()
		assert.True(t, apierrors.IsConflict(err), err)
		assert.Len(t, w.surviving(claims...), 2)
	})
}

func TestAPolicyThatChangesAfterTheDeleteSavesWhatIsLeft(t *testing.T) {
	w, claims := newDataWorld(t, deleting(unlessPaused)), claimIDs("home", 3)
	w.sync(bareAll(claims, retain)...)
	w.once("delete", func() { w.patchOwner(pause) })
	assert.Len(t, w.finishDelete(background).Retained, 2)
	assert.Len(t, w.surviving(claims...), 2)
}

func TestDeleteDataIsAskedTwiceForEachChildWithTheConfigsTypes(t *testing.T) {
	var w *world
	w = newDataWorld(t, deleting(func(owner, child client.Object) bool {
		w.requests = append(w.requests, fmt.Sprintf("ask %T %T %s", owner, child, child.GetName()))
		return child.GetName() != "data-2"
	}))
	w.sync(append(bareAll(claimIDs("home", 3), retain), bare("ConfigMap/home/wanted", retain))...)
	assert.Zero(t, w.count("ask"))
	w.requests = nil
	_, err := w.set.Sync(t.Context(), w.stored(ownerID.String()), bare("ConfigMap/home/wanted", retain))
	require.NoError(t, err)
	const ask, get, del = "ask *v1.Deployment *v1.PersistentVolumeClaim data-", "get Deployment/home/app", "delete PersistentVolumeClaim/home/data-"
	assert.Equal(t, []string{ask + "0", get, ask + "0", del + "0", ask + "1", get, ask + "1", del + "1", ask + "2"}, w.requests)
}

func TestDataStaysUnlessEveryCheckSucceeds(t *testing.T) {
	annotate := func(key, value string) func(*world) {
		return func(w *world) {
			w.edit("home", "data", func(obj *corev1.ConfigMap) { obj.Annotations[key] = value })
		}
	}
	for name, c := range map[string]struct {
		prepare func(*world)
		fails   bool
	}{
		"the owner can't be read": {func(w *world) { w.refuse("get Deployment", assert.AnError) }, true},
		"the delete is refused":   {func(w *world) { w.refuse("delete ConfigMap", assert.AnError) }, true},
		"the owner has a successor": {func(w *world) {
			w.patchOwner(`{"metadata":{"finalizers":null}}`)
			require.NoError(t, client.IgnoreNotFound(w.Delete(t.Context(), w.owner.DeepCopy())))
			w.newOwner("home", "app")
		}, true},
		"the owner is being orphaned":  {func(w *world) { w.deleteOwner(orphaning) }, true},
		"the child changes meanwhile":  {func(w *world) { w.once("delete", func() { annotate("a", "b")(w) }) }, true},
		"it has another owner's stamp": {annotate("other", "kinship:v1:stamp owner=Pod/home/p child=home/data"), false},
		"its record can't be read":     {annotate(retainedKey, "kinship:v2:retain"), false},
		"its stamp can't be read":      {annotate(markerKey, "kinship:v2:stamp"), false},
		"its note is another's":        {annotate(noteKey, "other"), false},
		"another controller has it": {func(w *world) {
			w.edit("home", "data", func(obj *corev1.ConfigMap) {
				obj.OwnerReferences = []metav1.OwnerReference{refTo("StatefulSet", "db", "other", true)}
			})
		}, false},
	} {
		for _, deleted := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", deleted ", deleted), func(t *testing.T) {
				w := newWorld(t, deleting(always))
				w.sync(byUpdate("home", "data", v1, retain))
				if deleted {
					w.owner = w.terminate(w.owner)
				}
				c.prepare(w)
				_, err := w.try()
				assert.Equal(t, c.fails, err != nil, err)
				assert.NotNil(t, w.read("home", "data"))
			})
		}
	}
}

func TestATerminatingOwnerGivesUpAllItsDataUnlessItIsOrphaning(t *testing.T) {
	for _, policy := range cascades {
		for _, sibling := range []string{"ConfigMap/home/a", "ConfigMap/away/a"} {
			asked := false
			w, claims := newDataWorld(t, deleting(func(owner, child client.Object) bool {
				asked = asked || onDelete(owner, child)
				return onDelete(owner, child)
			})), claimIDs("home", 3)
			w.sync(append(bareAll(claims, retain), bare(sibling))...)
			w.sync(bare(claims[0], retain), bare(sibling))
			w.hold(claims[0]) // the owner doesn't wait for it
			w.finishDelete(policy, bare(claims[0], retain))
			assert.Equal(t, policy != orphaning, asked, policy)
			assert.Len(t, w.surviving(claims...), map[bool]int{true: 3}[policy == orphaning], policy)
		}
	}
}

func TestTheFinalizerStaysWhileDataMayBeAskedAbout(t *testing.T) {
	w := newDataWorld(t, deleting(onDelete))
	w.sync(bare(homeClaim, retain))
	for range 2 {
		w.sync()
		assert.True(t, finalizer.In(w.owner))
	}
	assert.Empty(t, w.requests)
	require.NoError(t, w.Delete(t.Context(), objectNamed(homeClaim)))
	w.sync()
	assert.False(t, finalizer.In(w.owner))
}

func TestAnOwnerThatSyncDoesNotHoldGivesUpNothing(t *testing.T) {
	w := newDataWorld(t, deleting(always))
	w.sync(bare(homeClaim, retain))
	w.hold(ownerID.String())
	w.owner = w.terminate(w.owner)
	w.sync(bare(homeClaim, retain))
	assert.NotNil(t, w.stored(homeClaim))
}

// inherit leaves claims behind, and makes a new owner of the same name.
func inherit(t *testing.T, claims []string, option children.Option) *world {
	w := newDataWorld(t, deleting(always))
	w.sync(append(bareAll(claims, option), bare("ConfigMap/away/a"))...)
	w.finishDelete(orphaning)
	w.owner = w.newOwner("home", "app")
	return w
}

func TestANewOwnerWithFewerReplicasIsNoScaleDown(t *testing.T) {
	forClaims(t, func(t *testing.T, claims []string, option children.Option) {
		w := inherit(t, claims, option)
		for range 3 {
			assert.Equal(t, claims[1:], texts(w.sync(bare(claims[0], option)).Retained))
		}
		assert.Empty(t, w.requests)
		w.sync(bareAll(claims[:2], option)...)
		assert.Equal(t, claims[1:2], texts(w.sync(bare(claims[0], option)).Deleted), "it has wanted this one")
	})
}

func TestAnOwnerThatNeverWantedItsInheritedDataLeavesIt(t *testing.T) {
	claims := claimIDs("home", 2)
	w := inherit(t, claims, retain)
	w.sync()
	assert.False(t, finalizer.In(w.owner))
	w.sync(bare("ConfigMap/away/a"))
	assert.Equal(t, claims, texts(w.finishDelete(background).Retained))
}

func TestAnOwnerThatTookItsDataOverDeletesTheNotedChildrenLast(t *testing.T) {
	claims := claimIDs("home", 3)
	w := inherit(t, claims, retain)
	w.sync(bare(claims[0], retain))
	w.owner = w.terminate(w.owner)
	w.refuse("delete "+claims[2], assert.AnError)
	_, err := w.try()
	assert.ErrorIs(t, err, assert.AnError)
	assert.Equal(t, []string{claims[0], claims[2]}, w.surviving(claims...))

	w.before = nil
	w.restart()
	w.sync()
	assert.Equal(t, []string{"delete " + claims[2], "delete " + claims[0], "patch Deployment/home/app"}, w.writes())
}

func TestOnlyASetWithDeleteDataNotesItsData(t *testing.T) {
	w, claims := newDataWorld(t), claimIDs("home", 2)
	w.sync(bareAll(claims, retain)...)
	assert.NotContains(t, w.stored(claims[0]).GetAnnotations(), noteKey)
	w.config.DeleteData = always
	w.restart()
	assert.Equal(t, claims[1:], texts(w.sync(bare(claims[0])).Retained))
	assert.Contains(t, w.stored(claims[0]).GetAnnotations(), noteKey)
}

var containers = map[string]string{awayNamespace: awayClaim, widgets: homeWidget}

func TestAContainerOfRetainedDataIsRetainedToo(t *testing.T) {
	for container, data := range containers {
		for name, c := range map[string]struct{ container, first, last children.Option }{
			"plainly":                   {nil, retain, nil},
			"by the owner's last want":  {nil, nil, retain},
			"though it is shared":       {children.Shared(), retain, nil},
			"though it has DeleteFirst": {children.DeleteFirst(), retain, nil},
		} {
			t.Run(container+" "+name, func(t *testing.T) {
				w := newDataWorld(t)
				w.sync(bare(container, c.container), bare(data, c.first))
				w.finishDelete(background, bare(data, c.last))
				assert.Len(t, w.surviving(container, data), 2)

				if c.container != children.DeleteFirst() {
					w.owner = w.newOwner("home", "app")
					assert.Empty(t, w.sync(bare(container, c.container), bare(data, retain)).Created, "a new owner gets both back")
				}
			})
		}
	}
}

func TestAContainerGoesOnlyAfterAllThatItHolds(t *testing.T) {
	for container, data := range containers {
		for _, spared := range []string{"nothing", objectNamed(data).GetName(), objectNamed(container).GetName()} {
			t.Run(container+" sparing "+spared, func(t *testing.T) {
				w := newDataWorld(t, deleting(func(_, child client.Object) bool { return child.GetName() != spared }))
				w.sync(bare(container), bare(data, retain))
				w.finishDelete(background)
				assert.Equal(t, spared != "nothing", w.stored(container) != nil)
				assert.Equal(t, spared == objectNamed(data).GetName(), w.stored(data) != nil)
				if spared == "nothing" {
					assert.Equal(t, []string{"delete " + strings.Replace(data, ".example.com", "", 1)}, w.writes()[:1])
				}
			})
		}
	}
}

func TestAnUnwantedContainerStaysWhileItsDataDoes(t *testing.T) {
	onlyNamespaces := func(_, child client.Object) bool { return child.GetNamespace() == "" }
	for name, c := range map[string]struct {
		option children.Option
		want   []children.Child
	}{
		"a wanted retained claim":        {retain, []children.Child{bare(awayClaim, retain)}},
		"a claim that is newly retained": {nil, []children.Child{bare(awayClaim, retain)}},
		"an unwanted retained claim":     {retain, nil},
		"an unwanted plain claim":        {nil, nil},
		"a wanted plain claim":           {nil, []children.Child{bare(awayClaim)}},
	} {
		w := newDataWorld(t, deleting(onlyNamespaces))
		w.sync(bare(awayNamespace), bare(awayClaim, c.option))
		assert.Contains(t, texts(w.sync(c.want...).Retained), awayNamespace, name)
		assert.NotNil(t, w.stored(awayNamespace), name)
	}
}

func TestAContainerStaysForAnotherOwnersData(t *testing.T) {
	for container, data := range containers {
		for name, option := range map[string]children.Option{"plain": nil, "retained": retain, "shared": children.Shared()} {
			t.Run(container+" "+name, func(t *testing.T) {
				w := newDataWorld(t, deleting(always))
				w.sync(bare(container, option))
				w.syncFor(w.newOwner("home", "second"), bare(data, retain))
				w.owner = w.terminate(w.owner)

				// Only the second list of the kind looks into the container.
				list := "list " + objectNamed(data).GetKind() + "List"
				w.before = func(request string) error {
					if strings.HasPrefix(request, list) && w.count(list) > 1 {
						return assert.AnError
					}
					return nil
				}
				_, err := w.try()
				assert.ErrorIs(t, err, assert.AnError)
				w.before = nil
				assert.Equal(t, []string{container}, texts(w.sync().Retained))
				assert.NotNil(t, w.stored(container))
				assert.False(t, w.exists(w.owner))
			})
		}
	}
}

func TestASharedNamespaceThatHoldsDataStillServesOtherOwners(t *testing.T) {
	w := newDataWorld(t)
	w.sync(bare(awayNamespace, children.Shared()), bare(awayClaim, retain))
	w.sync(bare(awayClaim, retain))
	w.owner = w.newOwner("home", "second")
	w.sync(bare(awayNamespace, children.Shared()))
	w.finishDelete(background)
	assert.NotNil(t, w.stored(awayNamespace))
}

func TestAClusterScopedOwnersNamespaceLosesItsRefOnceItHoldsData(t *testing.T) {
	for name, next := range map[string][]children.Child{
		"wanted":   {bare(awayNamespace), bare(awayClaim, retain)},
		"kept":     {children.Keep(objectNamed(awayNamespace)), bare(awayClaim, retain)},
		"unwanted": {bare(awayClaim, retain)},
	} {
		w := newDataWorld(t, func(c *children.Config) { c.Owner = &corev1.Node{} })
		owner := create(w, &corev1.Node{ObjectMeta: named("", "node")})
		_, err := w.set.Sync(t.Context(), owner, bare(awayNamespace))
		require.NoError(t, err)
		require.NotEmpty(t, w.stored(awayNamespace).GetOwnerReferences())
		_, err = w.set.Sync(t.Context(), owner, next...)
		require.NoError(t, err)
		assert.Empty(t, w.stored(awayNamespace).GetOwnerReferences(), name)
	}
}

func TestAStaleOwnerGivesAnUnwantedClaimNoRef(t *testing.T) {
	w := newDataWorld(t)
	w.sync(bare(homeClaim))
	w.deleteOwner(orphaning)
	w.collect()
	_, err := w.try()
	assert.True(t, apierrors.IsConflict(err), err)
	w.collect()
	assert.NotNil(t, w.stored(homeClaim))
}
