//go:build cluster

package main

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file has the acts and the checks for claims, passwords and migrations.

const (
	passwordCount = "checked: claims that had to keep one password"
	migratedCount = "finish a migration"

	migrationSuffix = "-migrates" // of the images that need a migration
)

type migrationKey struct {
	cache chaosKey
	image string
}

// drawState fills in the rest of a spec. No image is used twice, and whatever changes a Job changes the image too.
// So no Job ever has a reason to run again.
func (c *chaos) drawState(t *tenant, spec *CacheSpec) {
	hasVolume := c.rand.IntN(4) > 0
	if t.cache != nil && c.rand.IntN(2) == 0 {
		spec.Image, hasVolume = t.cache.Spec.Image, t.cache.Spec.Volume != nil
	} else {
		spec.Image = fmt.Sprint("registry.example/cache:", c.acts, chaosPick(c, "", migrationSuffix))
	}
	if strings.HasSuffix(spec.Image, migrationSuffix) {
		spec.MigrationCommand = []string{"migrate"}
	}
	if hasVolume {
		spec.GeneratePassword = true
		spec.Volume = &Volume{Size: resource.MustParse("1Gi"), DeletionPolicy: chaosPick(c, "Retain", "Delete")}
	}
}

func (c *chaos) losePassword(t *tenant) {
	claim, password := c.objects[t.claim], c.objects[t.password]
	if claim != nil && password != nil && c.passwords[claim.GetUID()] != nil && c.delete(password, metav1.DeletePropagationBackground) {
		c.note("delete a password", t.password)
		delete(c.data, password.GetUID())
	}
}

// tendState does what the Caches wait for.
func (c *chaos) tendState() {
	for _, t := range c.tenants {
		c.finishJob(t)
		c.restorePassword(t)
	}
}

func (c *chaos) finishJob(t *tenant) {
	job := c.objects[t.job]
	if job == nil {
		return
	}
	var pods corev1.PodList
	require.NoError(c.t, admin.List(c.t.Context(), &pods, client.InNamespace(t.job.namespace),
		client.MatchingLabels{batchv1.ControllerUidLabel: string(job.GetUID())}))
	for _, pod := range pods.Items {
		if pod.Status.Phase == corev1.PodPending && c.succeeded(setPodStatus(c.t.Context(), &pod, podSucceeded)) {
			c.note(migratedCount, t.job, imageOf(job))
			c.migrated[migrationKey{t.key, imageOf(job)}] = job.GetUID()
		}
	}
}

// restorePassword acts only on the condition, so a Cache that doesn't report its loss never settles.
func (c *chaos) restorePassword(t *tenant) {
	claim := c.objects[t.claim]
	if !t.wants(t.password) || claim == nil || c.objects[t.password] != nil {
		return
	}
	if synced := meta.FindStatusCondition(t.cache.Status.Conditions, "Synced"); synced == nil || synced.Reason != "PasswordLost" {
		return
	}
	if backup := c.passwords[claim.GetUID()].DeepCopy(); backup != nil {
		backup.SetResourceVersion("")
		backup.SetOwnerReferences(nil)
		if c.succeeded(admin.Create(c.t.Context(), backup)) {
			c.note("restore a password", t.password)
		}
	} else if c.delete(claim, metav1.DeletePropagationBackground) {
		// The policy Delete took the password, and was withdrawn before it took the claim. checkData has seen to that.
		c.note("delete a claim that has no password", t.claim)
		delete(c.data, claim.GetUID())
	}
}

// checkPassword checks that one claim never sees two passwords.
func (c *chaos) checkPassword(t *tenant) {
	claim, password := c.objects[t.claim], c.objects[t.password]
	if claim == nil || password == nil {
		return
	}
	known := c.passwords[claim.GetUID()]
	if known != nil && passwordIn(known) == passwordIn(password) {
		c.passwords[claim.GetUID()] = password // with its latest marks
		return
	}
	// The claim was listed first. If it is still there, the two were there together.
	now := t.claim.blank()
	if !c.succeeded(admin.Get(c.t.Context(), client.ObjectKeyFromObject(now), now)) || now.GetUID() != claim.GetUID() || now.GetDeletionTimestamp() != nil {
		return
	}
	require.Nil(c.t, known, "%s was made again for the same claim", t.password)
	c.passwords[claim.GetUID()] = password
	c.counts[passwordCount]++
}

func passwordIn(secret *unstructured.Unstructured) string {
	password, _, _ := unstructured.NestedString(secret.Object, "data", passwordKey)
	return password
}

// checkMigration checks that no migration runs again after it succeeded, and that no pods get an image before that.
func (c *chaos) checkMigration(t *tenant) {
	if job := c.objects[t.job]; job != nil {
		uid, succeeded := c.migrated[migrationKey{t.key, imageOf(job)}]
		require.True(c.t, !succeeded || uid == job.GetUID() || c.unbuilt.Has(imageOf(job)), "%s ran again for %s", t.job, imageOf(job))
	}
	if pods := c.childAt(chaosKey{chaosPods, t.key.namespace, t.key.name}); pods != nil && strings.HasSuffix(imageOf(pods), migrationSuffix) {
		require.Contains(c.t, c.migrated, migrationKey{t.key, imageOf(pods)}, "the pods did not wait for their migration")
	}
}

func imageOf(workload *unstructured.Unstructured) string {
	containers, _, _ := unstructured.NestedSlice(workload.Object, "spec", "template", "spec", "containers")
	return containers[0].(map[string]any)["image"].(string)
}

func (c *chaos) unsettledState(t *tenant) (problems []string) {
	for _, place := range []chaosKey{t.claim, t.password} {
		switch child := c.objects[place]; {
		case child == nil && t.wants(place):
			problems = append(problems, place.String()+" is missing")
		case child == nil:
		case child.GetDeletionTimestamp() != nil:
			problems = append(problems, fmt.Sprint(place, " is held by ", child.GetFinalizers()))
		case t.wants(place) && !isRetained(child):
			problems = append(problems, place.String()+" has no record")
		}
	}
	return problems
}
