//go:build cluster

package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

// This file says which objects each Database should have. It asks the operator only for their names.

const chaosReplicas = 3 // at most

var (
	chaosService  = corev1.SchemeGroupVersion.WithKind("Service")
	chaosSecret   = corev1.SchemeGroupVersion.WithKind("Secret")
	chaosPods     = appsv1.SchemeGroupVersion.WithKind("StatefulSet")
	chaosClaim    = corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim")
	chaosJob      = batchv1.SchemeGroupVersion.WithKind("Job")
	chaosRevision = appsv1.SchemeGroupVersion.WithKind("ControllerRevision")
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
	case databaseKind:
		u.Object["spec"] = map[string]any{"image": "registry.example/database:1", "replicas": int64(0), "storage": map[string]any{"size": "1Gi"}}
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

// A tenant is a name that a Database has now and then.
type tenant struct {
	key           chaosKey
	places        []chaosKey // of the children that users meddle with
	claims        []chaosKey // by ordinal
	password, job chaosKey
	orphans       bool      // its last delete was an orphaning one
	forgot        bool      // the operator has forgotten Retain for one of its Databases
	deleted       *Database // its last Database that was deleted, as users left it
	db            *Database // as look last saw it; nil if there is none
}

func newTenant(t *testing.T, namespace, name string) *tenant {
	n, err := namesFor(&Database{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
	require.NoError(t, err)
	var claims []chaosKey
	for i := range chaosReplicas {
		claims = append(claims, chaosKey{chaosClaim, namespace, fmt.Sprintf("data-%s-%d", n.pods, i)})
	}
	return &tenant{
		key: chaosKey{databaseKind, namespace, name}, claims: claims,
		places:   []chaosKey{{chaosService, namespace, n.service}, {chaosPods, namespace, n.pods}},
		password: chaosKey{chaosSecret, namespace, n.password}, job: chaosKey{chaosJob, namespace, n.migration},
	}
}

func (t *tenant) allPlaces() []chaosKey {
	return slices.Concat(t.places, t.claims, []chaosKey{t.password, t.job})
}

func (t *tenant) isLive() bool { return t.db != nil && t.db.DeletionTimestamp == nil }

// reason is what the Database reports for its latest spec, if anything.
func (t *tenant) reason() string {
	if ready := meta.FindStatusCondition(t.db.Status.Conditions, "Ready"); ready != nil && ready.ObservedGeneration == t.db.Generation {
		return ready.Reason
	}
	return ""
}

func (t *tenant) isBeingDeleted() bool { return t.db != nil && !t.isLive() }

func (t *tenant) wants(place chaosKey) bool {
	switch {
	case !t.isLive(), t.db.Annotations[flawKey] == failsBuild:
		return false
	case place == t.job:
		return len(t.db.Spec.Migration) > 0 && t.db.Spec.Replicas > 0
	case place.kind == chaosClaim:
		return slices.Contains(t.claims[:t.db.Spec.Replicas], place)
	}
	return true
}

func hasLabelAndStamp(child *unstructured.Unstructured) bool {
	return child.GetLabels()[markerKey] != "" && child.GetAnnotations()[markerKey] != ""
}

// isIntact reports whether child is a live Database's, with all the marks that it should have. Only data has no ownerRef.
func (t *tenant) isIntact(child *unstructured.Unstructured) bool {
	if !t.isLive() || child.GetDeletionTimestamp() != nil || !hasLabelAndStamp(child) {
		return false
	}
	if kind := child.GroupVersionKind(); kind == chaosClaim || kind == chaosSecret {
		return isRetained(child) && len(child.GetOwnerReferences()) == 0
	}
	return metav1.IsControlledBy(child, t.db)
}

// childAt returns the object in a place, unless it is a user's.
func (c *chaos) childAt(place chaosKey) *unstructured.Unstructured {
	if c.theirs[place] != nil {
		return nil
	}
	return c.objects[place]
}

func (c *chaos) childrenOf(t *tenant) (children []*unstructured.Unstructured) {
	for _, place := range t.allPlaces() {
		if child := c.childAt(place); child != nil {
			children = append(children, child)
		}
	}
	return children
}
