//go:build cluster

package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

func statefulCache(namespace, deletionPolicy string) *Cache {
	return &Cache{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "sessions"}, Spec: CacheSpec{
		Image: "registry.example/cache:1", Replicas: 1, GeneratePassword: true,
		Volume: &Volume{Size: resource.MustParse("1Gi"), DeletionPolicy: deletionPolicy},
	}}
}

// state is a synced Cache, and the children that can outlive it.
type state struct {
	cache    *Cache
	claim    *corev1.PersistentVolumeClaim
	password *corev1.Secret
}

func awaitState(t *testing.T, cache *Cache) state {
	t.Helper()
	cache = awaitReason(t, cache, "Synced", "")
	password := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: cache.Namespace, Name: cache.Status.PasswordSecretName}}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: cache.ObjectMeta}
	return state{cache, controlplane.Await(t, admin, claim), controlplane.Await(t, admin, password)}
}

func createStateful(t *testing.T, deletionPolicy string) state {
	return awaitState(t, controlplane.Create(t, admin, statefulCache(newNamespace(t), deletionPolicy)))
}

// assertComesBack checks that a new Cache of the same name gets the claim and the password.
func (s state) assertComesBack(t *testing.T) {
	t.Helper()
	controlplane.AssertKept(t, admin, s.claim, s.password)
	again := awaitState(t, controlplane.Create(t, admin, statefulCache(s.cache.Namespace, "Retain")))
	controlplane.AssertKept(t, admin, s.claim, s.password)
	assert.Equal(t, s.password.Data, again.password.Data)
}

func TestTheLastDeletionPolicyDecides(t *testing.T) {
	type deletion struct {
		state
		cascade     metav1.DeletionPropagation
		first, last string
	}
	for _, down := range []bool{false, true} {
		t.Run(fmt.Sprint("operator down: ", down), func(t *testing.T) {
			o := startOperator(t)
			var deletions []deletion
			for _, cascade := range controlplane.Policies {
				for _, policies := range [][2]string{{"Retain", "Retain"}, {"Delete", "Retain"}, {"Retain", "Delete"}, {"Delete", "Delete"}} {
					deletions = append(deletions, deletion{createStateful(t, policies[0]), cascade, policies[0], policies[1]})
				}
			}
			if down {
				o.Stop()
			}
			for _, d := range deletions {
				editSpec(t, d.cache, fmt.Sprintf(`{"volume":{"deletionPolicy":%q}}`, d.last))
				require.NoError(t, admin.Delete(t.Context(), d.cache, client.PropagationPolicy(d.cascade)))
			}
			if down {
				for _, d := range deletions { // the garbage collector does all that it will
					controlplane.Await(t, admin, d.cache, func(c *assert.CollectT, cache *Cache) { assert.Len(c, cache.Finalizers, 1) })
				}
				o = startOperator(t)
			}
			for _, d := range deletions {
				controlplane.AwaitGone(t, admin, d.cache)
			}
			strays, err := o.children.Strays(t.Context())
			require.NoError(t, err)
			for _, d := range deletions {
				t.Run(fmt.Sprintf("%s, from %s to %s", d.cascade, d.first, d.last), func(t *testing.T) {
					if d.last == "Delete" && d.cascade != metav1.DeletePropagationOrphan {
						controlplane.AwaitGone(t, admin, d.claim, d.password)
						return
					}
					for _, child := range []client.Object{d.claim, d.password} {
						isStray := slices.ContainsFunc(strays, func(stray client.Object) bool { return stray.GetUID() == child.GetUID() })
						assert.False(t, isStray, "people delete what Strays lists")
					}
					d.assertComesBack(t)
				})
			}
		})
	}
}

func TestAVolumeThatLeavesTheSpecStaysUnderEitherPolicy(t *testing.T) {
	startOperator(t)
	for _, policy := range []string{"Retain", "Delete"} {
		s := createStateful(t, policy)
		editSpec(t, s.cache, `{"volume":null,"generatePassword":null}`)
		awaitReason(t, s.cache, "Synced", "")
		require.NoError(t, admin.Delete(t.Context(), s.cache, client.PropagationPolicy(metav1.DeletePropagationForeground)))
		controlplane.AwaitGone(t, admin, s.cache)
		s.assertComesBack(t)
	}
}

func TestALostPasswordIsReportedUntilItIsRestored(t *testing.T) {
	startOperator(t)
	s := createStateful(t, "Retain")
	pods := controlplane.Await(t, admin, &appsv1.StatefulSet{ObjectMeta: s.cache.ObjectMeta})
	require.NoError(t, admin.Delete(t.Context(), s.password))
	awaitReason(t, s.cache, "PasswordLost", s.password.Name)

	// No pod could start without the Secret, so an edit restarts none.
	editSpec(t, s.cache, `{"image":"registry.example/cache:2"}`)
	awaitReason(t, s.cache, "PasswordLost", "")
	assert.Equal(t, pods.Spec, controlplane.Await(t, admin, pods).Spec)

	// A new Cache has no status, and knows from the claim.
	require.NoError(t, admin.Delete(t.Context(), s.cache))
	controlplane.AwaitGone(t, admin, s.cache, pods)
	cache := controlplane.Create(t, admin, statefulCache(s.cache.Namespace, "Retain"))
	awaitReason(t, cache, "PasswordLost", "")

	controlplane.Restore(t, admin, s.password, cache.Namespace)
	assert.Equal(t, s.password.Data, awaitState(t, cache).password.Data)
	controlplane.AssertKept(t, admin, s.claim)
}

func TestAPasswordAndAClaimFromAnotherNamespaceCanBeAdopted(t *testing.T) {
	startOperator(t)
	backup, namespace := createStateful(t, "Retain"), newNamespace(t)
	claim := controlplane.Restore(t, admin, backup.claim, namespace)
	controlplane.Restore(t, admin, backup.password, namespace)
	cache := controlplane.Restore(t, admin, backup.cache, namespace)
	awaitReason(t, cache, "Conflict", "copy of a child")

	editSpec(t, cache, `{"adopt":true}`)
	assert.Equal(t, backup.password.Data, awaitState(t, cache).password.Data)
	controlplane.AssertKept(t, admin, claim)
}

func TestAClaimKeepsTheClassAndTheModeThatItWasCreatedWith(t *testing.T) {
	startOperator(t)
	cache := statefulCache(newNamespace(t), "Retain")
	cache.Spec.Volume.StorageClassName = "fast"
	s := awaitState(t, controlplane.Create(t, admin, cache))
	assert.Equal(t, new("fast"), s.claim.Spec.StorageClassName)
	editSpec(t, cache, `{"volume":{"storageClassName":null,"accessMode":"ReadWriteMany"}}`)
	assert.Equal(t, s.claim.Spec, awaitState(t, cache).claim.Spec)
}

func TestTheSchemaRefusesAVolumeThatTheOperatorCouldNotServe(t *testing.T) {
	cache := controlplane.Create(t, admin, statefulCache(newNamespace(t), "Retain"))
	patch := func(spec string) error {
		return admin.Patch(t.Context(), cache, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":%s}`, spec)))
	}
	for _, size := range []string{"500M", "1.5Gi", "1024Mi"} {
		assert.NoError(t, patch(fmt.Sprintf(`{"volume":{"size":%q}}`, size)))
	}
	for spec, cause := range map[string]string{
		`{"volume":{"size":"10GB"}}`:             "spec.volume.size",
		`{"volume":{"size":"10"}}`:               "spec.volume.size",
		`{"volume":{"deletionPolicy":"delete"}}`: "spec.volume.deletionPolicy",
		`{"volume":null}`:                        "generatePassword needs volume",
	} {
		err := patch(spec)
		assert.True(t, apierrors.IsInvalid(err), spec)
		assert.ErrorContains(t, err, cause)
	}
}
