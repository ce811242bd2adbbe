//go:build cluster

package main

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

// This file says which objects each Cache should have. It asks the operator only for their names.

const chaosMark = "cache.example.com/owner" // the key of the label and of the stamp

var (
	chaosConfigMap = corev1.SchemeGroupVersion.WithKind("ConfigMap")
	chaosService   = corev1.SchemeGroupVersion.WithKind("Service")
	chaosSecret    = corev1.SchemeGroupVersion.WithKind("Secret")
	chaosPods      = appsv1.SchemeGroupVersion.WithKind("StatefulSet")
	chaosBudget    = policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget")
	chaosClaim     = corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim")
	chaosJob       = batchv1.SchemeGroupVersion.WithKind("Job")
	chaosRevision  = appsv1.SchemeGroupVersion.WithKind("ControllerRevision")
	chaosViewer    = chaosKey{rbacv1.SchemeGroupVersion.WithKind("ClusterRole"), "", "cache-viewer"}
)

type chaosKey struct {
	kind            schema.GroupVersionKind
	namespace, name string
}

func chaosKeyOf(u *unstructured.Unstructured) chaosKey {
	return chaosKey{u.GroupVersionKind(), u.GetNamespace(), u.GetName()}
}

func (k chaosKey) String() string { return k.kind.Kind + " " + k.namespace + "/" + k.name }

func (k chaosKey) blank() *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(k.kind)
	u.SetNamespace(k.namespace)
	u.SetName(k.name)
	return u
}

// usersObject returns a valid object that has nothing to do with the operator.
func (k chaosKey) usersObject() *unstructured.Unstructured {
	u := k.blank()
	u.SetLabels(map[string]string{"made-by": "user"})
	switch k.kind {
	case cacheKind:
		u.Object["spec"] = map[string]any{"image": "registry.example/cache:1", "replicas": int64(0)}
	case chaosService:
		u.Object["spec"] = map[string]any{"clusterIP": "None"}
	case chaosJob:
		u.Object["spec"], _ = runtime.DefaultUnstructuredConverter.ToUnstructured(&batchv1.JobSpec{
			Suspend: new(true), Template: controlplane.JobSpec("user").Template,
		})
	case chaosPods:
		u.Object["spec"], _ = runtime.DefaultUnstructuredConverter.ToUnstructured(&appsv1.StatefulSetSpec{
			Replicas: new(int32), Selector: controlplane.Selector("user"), Template: controlplane.Template("user"),
		})
	}
	return u
}

// A tenant is a name that a Cache has now and then.
type tenant struct {
	key                  chaosKey
	places               []chaosKey // of the children that users meddle with
	claim, password, job chaosKey
	orphans              bool   // its last delete was an orphaning one
	forgot               bool   // the operator has forgotten Retain for one of its Caches
	deleted              *Cache // its last Cache that was deleted, as users left it
	cache                *Cache // as look last saw it; nil if there is none
}

func newTenant(t *testing.T, namespace, name string, copiesTo []string) *tenant {
	n, err := namesFor(&Cache{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
	require.NoError(t, err)
	places := []chaosKey{
		{chaosConfigMap, namespace, n.config.Name}, {chaosService, namespace, n.service.Name},
		{chaosPods, namespace, n.pods.Name}, {chaosBudget, namespace, n.pods.Name}, {chaosSecret, namespace, n.secretCopy},
	}
	for _, other := range copiesTo {
		if other != namespace {
			places = append(places, chaosKey{chaosSecret, other, n.secretCopy})
		}
	}
	return &tenant{
		key: chaosKey{cacheKind, namespace, name}, places: places,
		claim: chaosKey{chaosClaim, namespace, n.claim.Name}, password: chaosKey{chaosSecret, namespace, n.password.Name},
		job: chaosKey{chaosJob, namespace, n.migration.Name},
	}
}

func (t *tenant) isLive() bool { return t.cache != nil && t.cache.DeletionTimestamp == nil }

func (t *tenant) isBeingDeleted() bool { return t.cache != nil && !t.isLive() }

func (t *tenant) wants(place chaosKey) bool {
	switch {
	case !t.isLive(), t.cache.Annotations[flawKey] == failsBuild:
		return false
	case place == t.claim, place == t.password:
		return t.cache.Spec.Volume != nil
	case place == t.job:
		return needsMigration(t.cache)
	case place.kind == chaosBudget:
		return t.cache.Spec.MaxUnavailable > 0
	case place.kind == chaosSecret:
		return slices.Contains(t.cache.Spec.CopySecretTo, place.namespace)
	}
	return true
}

func (t *tenant) isLocal(place chaosKey) bool { return place.namespace == t.key.namespace }

func hasLabelAndStamp(child *unstructured.Unstructured) bool {
	return child.GetLabels()[chaosMark] != "" && child.GetAnnotations()[chaosMark] != ""
}

// isIntact reports whether child is a live Cache's, with all the marks that it should have.
func (t *tenant) isIntact(child *unstructured.Unstructured) bool {
	if !t.isLive() || child.GetDeletionTimestamp() != nil || !hasLabelAndStamp(child) {
		return false
	}
	return !t.isLocal(chaosKeyOf(child)) || metav1.IsControlledBy(child, t.cache)
}

// childAt returns the object in a place, unless it is a user's.
func (c *chaos) childAt(place chaosKey) *unstructured.Unstructured {
	if c.theirs[place] != nil {
		return nil
	}
	return c.objects[place]
}

func (c *chaos) childrenOf(t *tenant) (children []*unstructured.Unstructured) {
	for _, place := range append(t.places, t.claim, t.password, t.job) {
		if child := c.childAt(place); child != nil {
			children = append(children, child)
		}
	}
	return children
}
