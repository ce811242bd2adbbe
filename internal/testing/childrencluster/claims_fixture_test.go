package childrencluster

import (
	"cmp"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

type volumeClaim = *corev1.PersistentVolumeClaim

var permitClaims = sync.OnceValue(func() error { return controlplane.CreateAll(admin, "testdata/claims-rbac.yaml") })

// dbSet is the StatefulSet "db" in a namespace, whose claim template is "data". No kubelet runs, so its pods stay Pending.
type dbSet struct {
	t         *testing.T
	namespace string
}

// config returns the set's config. Its claims' class has the namespace's name.
func (d dbSet) config(replicas int, size string) *appsv1ac.StatefulSetApplyConfiguration {
	app := strs{"app": "db"}
	volume := corev1ac.PersistentVolumeClaimSpec().WithAccessModes(corev1.ReadWriteOnce).WithStorageClassName(d.namespace).
		WithResources(corev1ac.VolumeResourceRequirements().WithRequests(corev1.ResourceList{"storage": resource.MustParse(size)}))
	return appsv1ac.StatefulSet("db", d.namespace).WithSpec(appsv1ac.StatefulSetSpec().
		WithReplicas(int32(replicas)).WithPodManagementPolicy(appsv1.ParallelPodManagement).
		WithSelector(metav1ac.LabelSelector().WithMatchLabels(app)).
		WithVolumeClaimTemplates((&corev1ac.PersistentVolumeClaimApplyConfiguration{}).WithName("data").WithSpec(volume)).
		WithTemplate(corev1ac.PodTemplateSpec().WithLabels(app).WithSpec(corev1ac.PodSpec().
			WithContainers(corev1ac.Container().WithName("main").WithImage("registry.example/db:1")))))
}

// configOf goes by a Shop's spec.
func (d dbSet) configOf(owner shop) *appsv1ac.StatefulSetApplyConfiguration {
	replicas, _ := strconv.Atoi(specOf(owner, "replicas"))
	return d.config(replicas, cmp.Or(specOf(owner, "size"), "1Gi"))
}

// createByHand makes the set as a user would, with the retention policies, and waits for its pods.
func (d dbSet) createByHand(replicas int, whenScaled, whenDeleted appsv1.PersistentVolumeClaimRetentionPolicyType) {
	config := d.config(replicas, "1Gi")
	config.Spec.WithPersistentVolumeClaimRetentionPolicy(appsv1ac.StatefulSetPersistentVolumeClaimRetentionPolicy().WithWhenScaled(whenScaled).WithWhenDeleted(whenDeleted))
	require.NoError(d.t, admin.Apply(d.t.Context(), config, client.FieldOwner("user")))
	d.awaitPods(replicas)
}

func (d dbSet) awaitPods(n int) *appsv1.StatefulSet {
	d.t.Helper()
	return controlplane.Await(d.t, admin, d.object(), func(collect *assert.CollectT, now *appsv1.StatefulSet) {
		assert.Equal(collect, now.Generation, now.Status.ObservedGeneration)
		assert.EqualValues(collect, n, now.Status.Replicas)
	})
}

func (d dbSet) object() *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: d.namespace, Name: "db"}}
}

func (d dbSet) pod(ordinal int) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: d.namespace, Name: fmt.Sprint("db-", ordinal)}}
}

func (d dbSet) claim(ordinal int) volumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: d.namespace, Name: fmt.Sprint("data-db-", ordinal)}}
}

// awaitClaims returns the claims of the ordinals, once each passes the check.
func (d dbSet) awaitClaims(check func(*assert.CollectT, volumeClaim), ordinals ...int) (claims []client.Object) {
	d.t.Helper()
	for _, ordinal := range ordinals {
		claims = append(claims, controlplane.Await(d.t, admin, d.claim(ordinal), check))
	}
	return claims
}

// holdPod makes a pod slow to go, until the function that it returns is called.
func (d dbSet) holdPod(ordinal int) (release func()) {
	controlplane.Patch(d.t, admin, controlplane.Await(d.t, admin, d.pod(ordinal)), `{"metadata":{"finalizers":["example.com/slow"]}}`)
	return func() { controlplane.Patch(d.t, admin, d.pod(ordinal), `{"metadata":{"finalizers":null}}`) }
}

// remakeClaim deletes the claim of a Pending pod, and waits until the StatefulSet controller has made another.
func (d dbSet) remakeClaim(ordinal int) {
	old := controlplane.Await(d.t, admin, d.claim(ordinal))
	require.NoError(d.t, admin.Delete(d.t.Context(), old))
	controlplane.Eventually(d.t, func(collect *assert.CollectT) {
		// The controller doesn't watch claims, so give it an event of the pod.
		controlplane.Patch(d.t, admin, d.pod(ordinal), fmt.Sprintf(`{"metadata":{"annotations":{"seen":"%d"}}}`, time.Now().UnixNano()))
		now := d.claim(ordinal)
		require.NoError(collect, admin.Get(d.t.Context(), client.ObjectKeyFromObject(now), now))
		assert.NotEqual(collect, old.UID, now.UID)
	})
}

func isTaken(collect *assert.CollectT, claim volumeClaim) {
	assert.Contains(collect, claim.Labels, markerKey+".retained")
	assert.Equal(collect, "db", claim.Annotations[markerKey+".claim-of"])
	assert.Empty(collect, claim.OwnerReferences)
}

func isUnmarked(collect *assert.CollectT, claim volumeClaim) {
	assert.Equal(collect, strs{"app": "db"}, claim.Labels)
}

func hasOnlyRefTo(kind string) func(*assert.CollectT, volumeClaim) {
	return func(collect *assert.CollectT, claim volumeClaim) {
		require.Len(collect, claim.OwnerReferences, 1)
		assert.Equal(collect, kind, claim.OwnerReferences[0].Kind)
	}
}

func claimKinds(config *children.Config) {
	config.Kinds = []client.Object{&appsv1.StatefulSet{}, &corev1.PersistentVolumeClaim{}, &corev1.Secret{}, &corev1.ConfigMap{}}
}

// newClaimsOperator returns an operator with just the permissions for Claims, whose Shops have a deletionPolicy.
func newClaimsOperator(t *testing.T) (*operator, dbSet) {
	require.NoError(t, permitClaims())
	o := newOperator(t)
	o.User = "claims"
	o.setDeleteData(byPolicy)
	o.also(claimKinds)
	return o, dbSet{t, o.home}
}

// wanted wants only the set, with Claims.
func (d dbSet) wanted(opts ...children.Option) func(shop) []children.Child {
	opts = append(opts, children.Claims())
	return func(owner shop) []children.Child { return []children.Child{children.Apply(d.configOf(owner), opts...)} }
}

func (d dbSet) createOwner(replicas int, policy string) shop {
	owner := custom("Shop", d.namespace, "a")
	require.NoError(d.t, unstructured.SetNestedStringMap(owner.Object, strs{"replicas": strconv.Itoa(replicas), "deletionPolicy": policy}, "spec"))
	return controlplane.Create(d.t, admin, owner)
}

// awaitReasons waits for a pass whose Problems have these reasons, by the object's name, and returns its error.
func (d dbSet) awaitReasons(o *operator, owner shop, want map[string]children.Reason) (passErr error) {
	d.t.Helper()
	o.awaitPass(owner, func(collect *assert.CollectT, report children.Report, err error) {
		got := map[string]children.Reason{}
		for _, problem := range report.Problems {
			got[problem.ID.Name] = problem.Reason
		}
		passErr = err
		assert.Equal(collect, want, got, "%v: %v", report.Problems, err)
	})
	return passErr
}
