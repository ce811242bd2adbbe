package main

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

var databaseKind = schema.GroupVersionKind{Group: "db.example.com", Version: "v1", Kind: "Database"}

// Database is a replicated database. config/crd.yaml describes its fields.
type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   DatabaseSpec   `json:"spec"`
	Status DatabaseStatus `json:"status,omitzero"`
}

// DatabaseSpec is what a user wants of a Database.
type DatabaseSpec struct {
	Image     string   `json:"image"`
	Replicas  int32    `json:"replicas"`
	Storage   Storage  `json:"storage"`
	Migration []string `json:"migration,omitempty"`
	Adopt     bool     `json:"adopt,omitempty"`
}

// Storage describes the claim that each pod gets, and what becomes of it.
type Storage struct {
	Size        resource.Quantity `json:"size"`
	ClassName   string            `json:"className,omitempty"`
	WhenScaled  Policy            `json:"whenScaled,omitempty"`
	WhenDeleted Policy            `json:"whenDeleted,omitempty"`
}

// Policy says what becomes of data that is no longer in use.
type Policy string

// The policies. Retain is the default.
const (
	Retain Policy = "Retain"
	Delete Policy = "Delete"
)

// DatabaseStatus is what the operator reports.
type DatabaseStatus struct {
	PasswordSecretName string `json:"passwordSecretName,omitempty"`
	// An autoscaler reads Replicas and Selector through the scale subresource.
	Replicas   int32              `json:"replicas,omitempty"`
	Selector   string             `json:"selector,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// DatabaseList is a list of Databases.
type DatabaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Database `json:"items"`
}

// DeepCopyObject implements runtime.Object. In a kubebuilder project, controller-gen writes it.
func (d *Database) DeepCopyObject() runtime.Object {
	out := *d
	d.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Storage.Size = d.Spec.Storage.Size.DeepCopy()
	out.Spec.Migration = slices.Clone(d.Spec.Migration)
	out.Status.Conditions = slices.Clone(d.Status.Conditions)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (l *DatabaseList) DeepCopyObject() runtime.Object {
	out := &DatabaseList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopyObject().(*Database))
	}
	return out
}

func newScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(databaseKind.GroupVersion(), &Database{}, &DatabaseList{})
	metav1.AddToGroupVersion(scheme, databaseKind.GroupVersion())
	return scheme, clientgoscheme.AddToScheme(scheme)
}
