package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	dataVolume  = "cache-data"
	dataPath    = "/var/lib/cache"
	passwordKey = "CACHE_PASSWORD"
	// hasPassword says whether a claim's data knows a password. Unlike the status, it is retained and restored with the data.
	hasPassword = "cache.example.com/has-password"
)

var errPasswordLost = errors.New("the volume's password is lost; restore its Secret, " +
	"or turn spec.generatePassword off and on to get a new one")

func claim(cache *Cache, name childNames) *corev1ac.PersistentVolumeClaimApplyConfiguration {
	volume := cache.Spec.Volume
	claim := corev1ac.PersistentVolumeClaim(name.claim.Name, name.claim.Namespace).WithSpec(corev1ac.PersistentVolumeClaimSpec().
		WithAccessModes(cmp.Or(volume.AccessMode, corev1.ReadWriteOnce)).
		WithResources(corev1ac.VolumeResourceRequirements().WithRequests(corev1.ResourceList{corev1.ResourceStorage: volume.Size})))
	if volume.StorageClassName != "" {
		claim.Spec.WithStorageClassName(volume.StorageClassName)
	}
	// Leaving it out would not remove it from a restored claim, where the backup tool manages it too.
	return claim.WithAnnotations(map[string]string{hasPassword: strconv.FormatBool(cache.Spec.GeneratePassword)})
}

// setPassword gives secret a password if it has none, unless the data already knows one.
func (r *reconciler) setPassword(ctx context.Context, secret *corev1.Secret, name childNames) error {
	if len(secret.Data[passwordKey]) > 0 {
		return nil
	}
	// The cache may lack either. The claim is read first, since it is written last.
	claim, stored := &corev1.PersistentVolumeClaim{ObjectMeta: name.claim}, &corev1.Secret{ObjectMeta: name.password}
	for _, obj := range []client.Object{claim, stored} {
		if err := r.live.Get(ctx, client.ObjectKeyFromObject(obj), obj); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	switch {
	case len(stored.Data[passwordKey]) > 0:
		secret.Data = stored.Data
	case claim.Annotations[hasPassword] == "true" && claim.DeletionTimestamp == nil:
		return errPasswordLost
	default:
		secret.Data = map[string][]byte{passwordKey: []byte(rand.Text())}
	}
	return nil
}

// setVolume adds or removes the claim, and leaves the pod's other volumes in their order.
func setVolume(pod *corev1.PodSpec, container *corev1.Container, cache *Cache, name childNames) {
	isData := func(volume corev1.Volume) bool { return volume.Name == dataVolume }
	switch {
	case cache.Spec.Volume == nil:
		pod.Volumes = slices.DeleteFunc(pod.Volumes, isData)
		container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == dataVolume })
	case !slices.ContainsFunc(pod.Volumes, isData):
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name.claim.Name}}
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: dataVolume, VolumeSource: source})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: dataVolume, MountPath: dataPath})
	}
}
