package childrentest

import (
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file answers the reconciler's cached reads. Like a manager's cache, it decodes each object once and hands out
// copies, with apiVersion and kind filled in: reconcilers build ownerRefs from those.

// A decoding is a stored object in one form.
type decoding struct {
	stored  *unstructured.Unstructured
	form    reflect.Type
	version string
}

func (p *process) cachedGet(name client.ObjectKey, obj client.Object) error {
	k, err := p.trial.blank.kinds.kindOf(obj)
	if err != nil {
		return err
	}
	key := k.request(name.Namespace, name.Name).key
	stored := p.cache(key).objects[key]
	if stored == nil {
		return apierrors.NewNotFound(k.resource().GroupResource(), name.Name)
	}
	found, err := p.trial.copyOf(stored, k, obj)
	if err != nil {
		return err
	}
	reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(found).Elem())
	return nil
}

func (p *process) cachedList(list client.ObjectList, opts []client.ListOption) error {
	k, err := p.trial.blank.kinds.kindOf(list)
	if err != nil {
		return err
	}
	selected, err := newSelection(k, new(client.ListOptions).ApplyOptions(opts))
	if err != nil {
		return err
	}
	items := []runtime.Object{}
	for _, stored := range p.cache(objectKey{kind: k.GroupKind()}).selected(selected) {
		item, err := p.trial.copyOf(stored, k, k.itemOf(list))
		if err != nil {
			return err
		}
		items = append(items, item)
	}
	return meta.SetList(list, items)
}

// copyOf returns a copy of stored that has the same Go type as like.
func (h *harness) copyOf(stored *unstructured.Unstructured, k servedKind, like runtime.Object) (runtime.Object, error) {
	d := decoding{stored, reflect.TypeOf(like), k.Version}
	if h.decoded[d] == nil {
		obj := reflect.New(d.form.Elem()).Interface().(runtime.Object)
		if err := k.decode(stored, obj); err != nil {
			return nil, err
		}
		obj.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
		h.decoded[d] = obj
	}
	return h.decoded[d].DeepCopyObject(), nil
}
