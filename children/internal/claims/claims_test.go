package claims_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kinship/kinship/children/internal/claims"
	"github.com/kinship/kinship/names"
)

func claim(name, size string) *corev1.PersistentVolumeClaim {
	c := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "home", Name: name, Labels: map[string]string{"app": "db"}}}
	c.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
	return c
}

// db has the default of one replica, with the ordinal 2.
func db() *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "home", Name: "db"}, Spec: appsv1.StatefulSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}}, Ordinals: &appsv1.StatefulSetOrdinals{Start: 2},
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{*claim("logs", "1Gi"), *claim("data", "2Gi")},
	}}
}

func TestASetNamesItsClaimsAsKubernetesDoes(t *testing.T) {
	set := claims.Of(db())
	assert.Equal(t, []string{"data-db", "logs-db"}, set.Stems())
	for name, used := range map[string]bool{"data-db-1": false, "data-db-2": true, "logs-db-2": true, "data-db-3": false} {
		assert.True(t, set.Names(name), name)
		assert.Equal(t, used, set.Uses(name), name)
	}
	for _, name := range []string{"", "2", "data-db", "data-db-", "data-db-02", "data-db-+2", "data-db--2", "data-db-2-2", "data-db-99999999999999999999"} {
		assert.False(t, set.Names(name) || set.Uses(name), name)
	}
	assert.Equal(t, "db-12", set.PodOf("logs-db-12"))
	stem, ok := claims.StemOf(names.ID{Kind: "PersistentVolumeClaim", Namespace: set.Namespace, Name: "data-db-7"})
	assert.True(t, ok)
	assert.Contains(t, set.StemIDs(), stem)
}

func TestAMissingOrMalformedSetHasNoClaims(t *testing.T) {
	assert.Zero(t, claims.Of(nil))
	assert.Empty(t, claims.Of(&unstructured.Unstructured{Object: map[string]any{"spec": "text"}}).Stems())
}

func TestEitherHalfOfThePolicyDeletesClaims(t *testing.T) {
	for policy, deletes := range map[appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy]bool{
		{WhenDeleted: "Delete"}: true, {WhenScaled: "Delete"}: true, {WhenDeleted: "Retain", WhenScaled: "Retain"}: false,
	} {
		set := db()
		set.Spec.PersistentVolumeClaimRetentionPolicy = &policy
		assert.Equal(t, deletes, claims.Of(set).DeletesClaims, policy)
	}
}

func TestASetThatHasGoneNamesClaimsAndUsesNone(t *testing.T) {
	set := claims.Like(claim("data-db-0", "1Gi"), "db", map[string]string{"app": "db"})
	assert.True(t, set.Names("data-db-7"))
	assert.False(t, set.Uses("data-db-0"))
	assert.True(t, set.Labelled(claim("data-db-7", "1Gi")))
	assert.False(t, set.Labelled(&corev1.PersistentVolumeClaim{}))
}

func TestUnrefDropsOnlyTheRefsToTheSetAndTheClaimsPod(t *testing.T) {
	set, c := claims.Of(db()), claim("data-db-2", "1Gi")
	others := []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: "db-3"}, {APIVersion: "example.com/v1", Kind: "StatefulSet", Name: "db"}}
	c.OwnerReferences = others
	assert.Same(t, c, set.Unref(c))
	c.OwnerReferences = append([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: "db-2"}, {APIVersion: "apps/v1", Kind: "StatefulSet", Name: "db"}}, others...)
	before := c.DeepCopy()
	assert.Equal(t, others, set.Unref(c).GetOwnerReferences())
	assert.Equal(t, before, c, "it may be the cache's")
}

func TestOnlyASmallerClaimGrows(t *testing.T) {
	for have, want := range map[string]bool{"1Gi": true, "2G": true, "2048Mi": false, "3Gi": false} {
		size, grows := claims.Of(db()).Growth(claim("data-db-2", have))
		assert.Equal(t, want, grows, have)
		assert.Equal(t, "2Gi", size.String())
	}
}
