package inspect

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

const (
	hpa = "HorizontalPodAutoscaler.autoscaling/"
	vpa = "VerticalPodAutoscaler.autoscaling.k8s.io/"
)

type fields = map[string]any

var (
	web     = fields{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
	service = fields{"group": "", "kind": "Service", "name": "web"}
)

// fixture is an object of a test's input. Its UID is the text of its ID.
type fixture struct {
	metav1.PartialObjectMetadata
	Spec fields `json:"spec,omitempty"`
}

func obj(text string) *fixture {
	id, f := names.MustParseID(text), &fixture{Spec: fields{}}
	f.SetGroupVersionKind(schema.GroupVersionKind{Group: id.Group, Version: "v1", Kind: id.Kind})
	f.Namespace, f.Name, f.UID = id.Namespace, id.Name, types.UID(text)
	return f
}

func (f *fixture) controlledBy(owner string) *fixture {
	o := obj(owner)
	f.OwnerReferences = append(f.OwnerReferences, *metav1.NewControllerRef(o, o.GroupVersionKind()))
	return f
}

func (f *fixture) ownedBy(owner string) *fixture {
	return f.controlledBy(owner).editRef(func(ref *metav1.OwnerReference) { ref.Controller, ref.BlockOwnerDeletion = nil, nil })
}

func (f *fixture) editRef(edit func(*metav1.OwnerReference)) *fixture {
	edit(&f.OwnerReferences[len(f.OwnerReferences)-1])
	return f
}

func (f *fixture) stamped(key, owner string) *fixture {
	must(must(hashkey.NewMarker(key)).Stamp(f, names.MustParseID(owner)))
	return f
}

func (f *fixture) annotated(annotations map[string]string) *fixture {
	f.Annotations = annotations
	return f
}

func (f *fixture) labelled(labels map[string]string) *fixture {
	f.Labels = labels
	return f
}

func (f *fixture) renamed(name string) *fixture {
	f.Name = name
	return f
}

func (f *fixture) held(finalizers ...string) *fixture {
	f.Finalizers = finalizers
	return f
}

func (f *fixture) deleted(finalizers ...string) *fixture {
	f.DeletionTimestamp = &metav1.Time{Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
	return f.held(finalizers...)
}

// graceEnds deletes f with a grace period of 30 seconds, which ends at the given time.
func (f *fixture) graceEnds(at time.Time) *fixture {
	f.DeletionTimestamp, f.DeletionGracePeriodSeconds = &metav1.Time{Time: at}, ptr.To[int64](30)
	return f
}

func (f *fixture) with(field string, value any) *fixture {
	f.Spec[field] = value
	return f
}

func list(items ...*fixture) string {
	return string(must(json.Marshal(fields{"apiVersion": "v1", "kind": "List", "items": items})))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
