// Package handwritten has a reconciler as it is usually written, without kinship. Its tests confirm on a real control
// plane each failure that childrentest reports for it.
package handwritten

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	finalizer      = "example.com/cleanup"
	nameLabel      = "example.com/owner-name"
	namespaceLabel = "example.com/owner-namespace"
)

// reconciler keeps a Secret for each key of a ConfigMap. The key's value is the Secret's namespace, or empty for the
// ConfigMap's own.
type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	owner := &corev1.ConfigMap{}
	if err := r.Get(ctx, req.NamespacedName, owner); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if owner.DeletionTimestamp != nil {
		if !controllerutil.RemoveFinalizer(owner, finalizer) {
			return reconcile.Result{}, nil
		}
		if err := r.prune(ctx, owner, nil); err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{}, r.Update(ctx, owner)
	}
	if controllerutil.AddFinalizer(owner, finalizer) {
		if err := r.Update(ctx, owner); err != nil {
			return reconcile.Result{}, err
		}
	}
	var wanted []client.ObjectKey
	for _, key := range slices.Sorted(maps.Keys(owner.Data)) {
		secret := secretFor(owner, key)
		_, err := controllerutil.CreateOrUpdate(ctx, r, secret, func() error {
			metav1.SetMetaDataLabel(&secret.ObjectMeta, nameLabel, owner.Name)
			metav1.SetMetaDataLabel(&secret.ObjectMeta, namespaceLabel, owner.Namespace)
			secret.Data = map[string][]byte{"key": []byte(key)}
			if secret.Namespace != owner.Namespace {
				return nil
			}
			return controllerutil.SetControllerReference(owner, secret, r.Scheme())
		})
		if err != nil {
			return reconcile.Result{}, err
		}
		wanted = append(wanted, client.ObjectKeyFromObject(secret))
	}
	return reconcile.Result{}, r.prune(ctx, owner, wanted)
}

func secretFor(owner *corev1.ConfigMap, key string) *corev1.Secret {
	meta := metav1.ObjectMeta{Namespace: owner.Namespace, Name: owner.Name + "-" + key}
	if namespace := owner.Data[key]; namespace != "" {
		meta.Namespace, meta.Name = namespace, owner.Namespace+"-"+meta.Name
	}
	return &corev1.Secret{ObjectMeta: meta}
}

func (r reconciler) prune(ctx context.Context, owner *corev1.ConfigMap, wanted []client.ObjectKey) error {
	var secrets corev1.SecretList
	if err := r.List(ctx, &secrets, client.MatchingLabels{nameLabel: owner.Name, namespaceLabel: owner.Namespace}); err != nil {
		return err
	}
	for _, secret := range secrets.Items {
		if slices.Contains(wanted, client.ObjectKeyFromObject(&secret)) {
			continue
		}
		if err := r.Delete(ctx, &secret); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
