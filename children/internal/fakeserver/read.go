package fakeserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (s *Server) clientGet(ctx context.Context, _ client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	k, err := s.kindFor(ctx, obj)
	if err != nil {
		return err
	}
	if err := k.request(key.Namespace, key.Name).checkPath(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reader().get(key, obj)
}

func (s *Server) clientList(ctx context.Context, _ client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reader().list(list, opts)
}

func (s *Server) reader() reader {
	return reader{kinds: s.Kinds, indexes: s.indexes, view: func(Key) State { return s.State }, decode: servedKind.decode}
}

// A View returns the state that a read sees. The Key of a List has only a kind.
type View func(Key) State

// A reader answers Get and List, for a Server or a Cache.
type reader struct {
	kinds   *Catalog
	indexes indexes
	view    View
	decode  func(servedKind, *unstructured.Unstructured, runtime.Object) error
	cached  bool
}

func (r reader) get(name client.ObjectKey, obj client.Object) error {
	k, err := r.kinds.kindOf(obj)
	if err != nil {
		return err
	}
	key := k.request(name.Namespace, name.Name).key
	u := r.view(key).Objects[key]
	if u == nil {
		return apierrors.NewNotFound(k.resource().GroupResource(), name.Name)
	}
	return r.decode(k, u, obj)
}

func (r reader) list(list client.ObjectList, opts []client.ListOption) error {
	k, err := r.kinds.kindOf(list)
	if err != nil {
		return err
	}
	o := new(client.ListOptions).ApplyOptions(opts)
	indexed, err := r.indexes.filter(k, k.itemOf(list), o.FieldSelector)
	if err != nil {
		return err
	}
	byLabel, cached := o.LabelSelector, r.cached || indexed != nil
	if indexed != nil {
		o.FieldSelector, o.Raw = nil, nil
	}
	if cached {
		o.LabelSelector = nil
	}
	selected, err := newSelection(k, o)
	if err != nil {
		return err
	}
	if cached && byLabel != nil {
		selected.labels = byLabel // a cache uses the selector itself, not its text
	}
	state, items := r.view(Key{Kind: k.GroupKind()}), []runtime.Object{}
	for _, u := range state.selected(selected) {
		item := k.itemOf(list)
		if err := r.decode(k, u, item); err != nil {
			return err
		}
		if indexed == nil {
			items = append(items, item)
		} else if indexed(item) && (o.Limit <= 0 || int64(len(items)) < o.Limit) {
			item.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
			items = append(items, item)
		}
	}
	if !cached {
		list.SetResourceVersion(strconv.Itoa(state.Version))
	}
	return meta.SetList(list, items)
}

// itemOf returns an empty object in the form of list's items.
func (k servedKind) itemOf(list client.ObjectList) client.Object {
	switch list.(type) {
	case *unstructured.UnstructuredList:
		return &unstructured.Unstructured{}
	case *metav1.PartialObjectMetadataList:
		return &metav1.PartialObjectMetadata{}
	}
	return k.newObject()
}

// A selection is the objects that a list, a watch or a DeleteAllOf is about.
type selection struct {
	kind      servedKind
	namespace string
	labels    labels.Selector
	fields    fields.Selector
}

// newSelection parses the selectors from their text, as a server does. So labels.Nothing, whose text is empty, selects
// everything.
func newSelection(k servedKind, opts *client.ListOptions) (selection, error) {
	raw := opts.AsListOptions()
	byLabel, labelErr := labels.Parse(raw.LabelSelector)
	byField, fieldErr := fields.ParseAndTransformSelector(raw.FieldSelector, func(name, value string) (string, string, error) {
		if name != "metadata.name" && name != "metadata.namespace" {
			return "", "", fmt.Errorf("field label not supported: %s; an API server has no field indexes, and a cached List needs "+
				"one for the Go type of its items, from Scenario.Index or Cluster.IndexField", name)
		}
		return name, value, nil
	})
	if err := errors.Join(labelErr, fieldErr); err != nil {
		return selection{}, apierrors.NewBadRequest(err.Error())
	}
	return selection{k, k.request(opts.Namespace, "").key.Namespace, byLabel, byField}, nil
}

func (sel selection) has(key Key, u *unstructured.Unstructured) bool {
	if u == nil || key.Kind != sel.kind.GroupKind() {
		return false
	}
	if sel.namespace != "" && sel.namespace != key.Namespace {
		return false
	}
	return sel.labels.Matches(labels.Set(u.GetLabels())) &&
		sel.fields.Matches(fields.Set{"metadata.name": key.Name, "metadata.namespace": key.Namespace})
}

func (s *Server) list(sel selection) []*unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.selected(sel)
}

func (s State) selected(sel selection) []*unstructured.Unstructured {
	var objs []*unstructured.Unstructured
	for key, u := range s.Objects {
		if sel.has(key, u) {
			objs = append(objs, u)
		}
	}
	slices.SortFunc(objs, func(a, b *unstructured.Unstructured) int { return KeyOf(a).Compare(KeyOf(b)) })
	return objs
}
