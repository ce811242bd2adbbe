package main

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

var cacheKind = schema.GroupVersionKind{Group: "cache.example.com", Version: "v1", Kind: "Cache"}

// Cache is a replicated key-value store. config/crd.yaml describes its fields.
type Cache struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   CacheSpec   `json:"spec"`
	Status CacheStatus `json:"status,omitzero"`
}

// CacheSpec is what a user wants of a Cache.
type CacheSpec struct {
	Image            string            `json:"image"`
	Replicas         int32             `json:"replicas"`
	Config           map[string]string `json:"config,omitempty"`
	PodLabels        map[string]string `json:"podLabels,omitempty"`
	MaxUnavailable   int32             `json:"maxUnavailable,omitempty"`
	SecretName       string            `json:"secretName,omitempty"`
	CopySecretTo     []string          `json:"copySecretTo,omitempty"`
	Adopt            bool              `json:"adopt,omitempty"`
	Autoscaled       bool              `json:"autoscaled,omitempty"`
	Volume           *Volume           `json:"volume,omitempty"`
	GeneratePassword bool              `json:"generatePassword,omitempty"`
	MigrationCommand []string          `json:"migrationCommand,omitempty"`
}

// Volume describes the claim that holds a Cache's data.
type Volume struct {
	Size             resource.Quantity                 `json:"size"`
	StorageClassName string                            `json:"storageClassName,omitempty"`
	AccessMode       corev1.PersistentVolumeAccessMode `json:"accessMode,omitempty"`
	DeletionPolicy   string                            `json:"deletionPolicy,omitempty"`
}

// CacheStatus is what the operator reports.
type CacheStatus struct {
	SecretCopyName     string             `json:"secretCopyName,omitempty"`
	PasswordSecretName string             `json:"passwordSecretName,omitempty"`
	MigratedImage      string             `json:"migratedImage,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// CacheList is a list of Caches.
type CacheList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Cache `json:"items"`
}

// DeepCopyObject implements runtime.Object. In a kubebuilder project, controller-gen writes it.
func (c *Cache) DeepCopyObject() runtime.Object {
	out := *c
	c.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Config, out.Spec.PodLabels = maps.Clone(c.Spec.Config), maps.Clone(c.Spec.PodLabels)
	out.Spec.CopySecretTo, out.Spec.MigrationCommand = slices.Clone(c.Spec.CopySecretTo), slices.Clone(c.Spec.MigrationCommand)
	if c.Spec.Volume != nil {
		out.Spec.Volume = new(*c.Spec.Volume)
		out.Spec.Volume.Size = c.Spec.Volume.Size.DeepCopy()
	}
	out.Status.Conditions = slices.Clone(c.Status.Conditions)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (l *CacheList) DeepCopyObject() runtime.Object {
	out := &CacheList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopyObject().(*Cache))
	}
	return out
}

func newScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(cacheKind.GroupVersion(), &Cache{}, &CacheList{})
	metav1.AddToGroupVersion(scheme, cacheKind.GroupVersion())
	return scheme, clientgoscheme.AddToScheme(scheme)
}
