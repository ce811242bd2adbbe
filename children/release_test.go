package children_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
)

func (w *world) count(prefix string) int {
	return len(slices.DeleteFunc(slices.Clone(w.requests), func(r string) bool { return !strings.HasPrefix(r, prefix) }))
}

// terminate deletes an owner in the background, and returns its terminating version.
func (w *world) terminate(owner *appsv1.Deployment) *appsv1.Deployment {
	require.NoError(w.t, w.Delete(w.t.Context(), owner.DeepCopy(), client.PropagationPolicy(metav1.DeletePropagationBackground)))
	now := &appsv1.Deployment{}
	require.NoError(w.t, w.Get(w.t.Context(), client.ObjectKeyFromObject(owner), now))
	return now
}

func TestReleasingAnOwnerListsEachKindOnce(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("home", "a", v1), byUpdate("away", "a", v1))
	w.owner = w.terminate(w.owner)
	w.sync()
	assert.Equal(t, []string{
		"list ConfigMapList//", "list SecretList//", "list ClusterRoleList//",
		"get Deployment/home/app", "delete ConfigMap/away/a", "get ConfigMap/away/a", "patch Deployment/home/app",
	}, w.requests)
}

func TestManyDeletedChildrenAreLookedForWithOneList(t *testing.T) {
	w := newWorld(t)
	var want []children.Child
	for i := range 20 {
		want = append(want, byUpdate("away", fmt.Sprint(i), v1))
	}
	w.sync(want...)
	w.edit("away", "7", func(obj *corev1.ConfigMap) { obj.Finalizers = []string{"other.example/hold"} })
	w.owner = w.terminate(w.owner)
	assert.Equal(t, ids("away/7"), w.sync().Pending)
	assert.Equal(t, 2, w.count("list ConfigMap"))
	assert.Zero(t, w.count("get ConfigMap"))
	assert.True(t, finalizer.In(w.owner))
}

func TestAnOwnerIsKeptIfItsDeletedChildCannotBeLookedFor(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("away", "a", v1))
	w.owner = w.terminate(w.owner)
	w.refuse("get ConfigMap", assert.AnError)
	_, err := w.try()
	assert.ErrorIs(t, err, assert.AnError)
	assert.True(t, w.exists(w.owner))
}

func TestWritesToATerminatingOwnerDoNotStarveItsRelease(t *testing.T) {
	w := newWorld(t)
	w.patchOwner(`{"metadata":{"finalizers":["other.example/hold"]}}`)
	w.rereadOwner()
	w.sync(byUpdate("away", "a", v1))
	w.owner = w.terminate(w.owner)
	version := w.owner.ResourceVersion
	w.before = func(string) error {
		w.patchOwner(fmt.Sprintf(`{"metadata":{"labels":{"n":"%d"}}}`, len(w.requests)))
		return nil
	}
	assert.Equal(t, ids("away/a"), w.sync().Deleted)
	assert.Equal(t, version, w.owner.ResourceVersion, "the caller's copy lacks the label, so it must not pass for current")
	assert.Equal(t, []string{"other.example/hold"}, w.owner.Finalizers)
	w.rereadOwner()
	assert.Equal(t, []string{"other.example/hold"}, w.owner.Finalizers)
}

func TestATerminatingOwnerDeletesNothingOnceItIsOrphaningOrReleased(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){
		"a second delete orphans":           func(w *world) { w.deleteOwner(metav1.DeletePropagationOrphan) },
		"the finalizer was removed by hand": func(w *world) { w.patchOwner(`{"metadata":{"finalizers":["other.example/hold"]}}`) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.patchOwner(`{"metadata":{"finalizers":["other.example/hold"]}}`)
			w.rereadOwner()
			w.sync(byUpdate("away", "a", v1))
			w.owner = w.terminate(w.owner)
			meanwhile(w)
			_, err := w.try()
			assert.True(t, apierrors.IsConflict(err), err)
			assert.Empty(t, w.writes())
		})
	}
}

// terminatingOwners returns a watched Set's owners, each with a child of its own name in another namespace.
func terminatingOwners(w *world, n int) (owners []*appsv1.Deployment) {
	require.NoError(w.t, watchWithoutEvents(w.t.Context(), w.set, w.Cluster, w.Cluster))
	for i := range n {
		owner := w.newOwner("home", fmt.Sprint("owner-", i))
		w.syncFor(owner, byUpdate("away", owner.Name, v1))
		owners = append(owners, w.terminate(owner))
		children.SeeOwner(w.set, owners[i])
	}
	w.requests = nil
	return owners
}

func TestOwnersThatAreDeletedTogetherShareTheirLists(t *testing.T) {
	for _, n := range []int{3, 120} { // a selector names few owners, but not many
		w := newWorld(t)
		owners := terminatingOwners(w, n)
		w.sync(byUpdate("away", "stays", v1))
		w.requests = nil
		for _, owner := range owners {
			stale := owner.DeepCopy()
			assert.Equal(t, ids("away/"+owner.Name), w.syncFor(owner).Deleted)
			w.syncFor(stale)
			assert.False(t, w.exists(owner))
		}
		assert.Equal(t, 3, w.count("list"))
		assert.Len(t, w.requests, 3+5*n)
		assert.NotNil(t, w.read("away", "stays"))
	}
}

func TestAListServesNoOwnerThatWasSeenTerminatingAfterItBegan(t *testing.T) {
	w := newWorld(t)
	w.sync(byUpdate("away", "a", v1))
	owners := terminatingOwners(w, 1)
	w.once("list SecretList", func() {
		w.owner = w.terminate(w.owner)
		children.SeeOwner(w.set, w.owner)
	})
	w.syncFor(owners[0])
	w.sync()
	assert.Equal(t, []string{"list ConfigMapList//", "list SecretList//", "get Deployment/home/app"}, w.requests[1:4])
}

func TestAPassThatEndsAfterAListBeganVoidsThatList(t *testing.T) {
	w := newWorld(t)
	owners := terminatingOwners(w, 1)
	w.sync(byUpdate("home", "a", v1), byUpdate("away", "old", v1))
	var terminating *appsv1.Deployment
	w.before = func(request string) error {
		switch request {
		case "create ConfigMap/away/late":
			// The create is in flight while the owner is deleted, and while another owner's lists run.
			terminating = w.terminate(w.owner)
			children.SeeOwner(w.set, terminating)
			w.syncFor(owners[0])
		case "delete ConfigMap/away/late":
			return assert.AnError
		}
		return nil
	}
	_, err := w.try(byUpdate("home", "a", v1), byUpdate("away", "old", v1), byUpdate("away", "late", v1))
	require.ErrorIs(t, err, assert.AnError)

	w.before, w.owner = nil, terminating
	assert.Equal(t, ids("away/late", "away/old"), w.sync().Deleted)
	assert.Equal(t, 3, w.count("list"))
}

func TestPassesTakeTurnsAtASharedChild(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.sync(child("away", "shared", v1, children.Shared()))
		var owners []*appsv1.Deployment
		for i := range 8 {
			owners = append(owners, w.newOwner("home", fmt.Sprint("owner-", i)))
		}
		for _, joins := range []bool{true, false} {
			var passes sync.WaitGroup
			for _, owner := range owners {
				var want []children.Child
				if joins {
					want = append(want, child("away", "shared", v1, children.Shared()))
				}
				passes.Add(1)
				go func() {
					defer passes.Done()
					report, err := w.set.Sync(t.Context(), owner, want...)
					assert.NoError(t, err)
					assert.Equal(t, ids("away/shared"), report.Updated)
				}()
			}
			passes.Wait()
		}
		assert.Len(t, w.read("away", "shared").Labels, 2)
	})
}
