package fakeserver

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation/path"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

// funcs answers requests in place of the fake client, whose rules are not a server's and differ by version.
func (s *Server) funcs() interceptor.Funcs {
	funcs := interceptor.Funcs{
		Get:         s.clientGet,
		List:        s.clientList,
		Watch:       s.clientWatch,
		Create:      s.clientCreate,
		Delete:      s.clientDelete,
		DeleteAllOf: s.clientDeleteAllOf,
		Update: func(ctx context.Context, _ client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
			return s.clientUpdate(ctx, "", obj, obj, new(client.UpdateOptions).ApplyOptions(opts))
		},
		Patch: func(ctx context.Context, _ client.WithWatch, obj client.Object, p client.Patch, opts ...client.PatchOption) error {
			return s.clientPatch(ctx, "", obj, obj, p, new(client.PatchOptions).ApplyOptions(opts))
		},
		Apply: func(ctx context.Context, _ client.WithWatch, config runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
			return s.clientApply(ctx, "", config, new(client.ApplyOptions).ApplyOptions(opts))
		},
		SubResourceUpdate: func(ctx context.Context, base client.Client, sub string, obj client.Object, opts ...client.SubResourceUpdateOption) error {
			if sub == "scale" {
				return base.SubResource(sub).Update(ctx, obj, opts...)
			}
			o := new(client.SubResourceUpdateOptions).ApplyOptions(opts)
			return s.clientUpdate(ctx, sub, obj, bodyOr(o.SubResourceBody, obj), &o.UpdateOptions)
		},
		SubResourcePatch: func(ctx context.Context, base client.Client, sub string, obj client.Object, p client.Patch, opts ...client.SubResourcePatchOption) error {
			if sub == "scale" {
				return base.SubResource(sub).Patch(ctx, obj, p, opts...)
			}
			o := new(client.SubResourcePatchOptions).ApplyOptions(opts)
			return s.clientPatch(ctx, sub, obj, bodyOr(o.SubResourceBody, obj), p, &o.PatchOptions)
		},
	}
	OnSubResourceApply(&funcs, func(ctx context.Context, a SubResourceApply) error {
		if a.SubResource == "scale" {
			return a.Forward(a.Config)
		}
		return s.clientApply(ctx, a.SubResource, a.Config, a.Options)
	})
	return funcs
}

func bodyOr(body, obj client.Object) client.Object {
	if body != nil {
		return body
	}
	return obj
}

func (s *Server) ready(ctx context.Context) error {
	if s.Kinds.err != nil {
		return s.Kinds.err
	}
	return ctx.Err()
}

func (s *Server) kindFor(ctx context.Context, obj runtime.Object) (servedKind, error) {
	if err := s.ready(ctx); err != nil {
		return servedKind{}, err
	}
	return s.Kinds.kindOf(obj)
}

// requestFor makes the checks that a client makes before it sends a request about one object.
func (s *Server) requestFor(ctx context.Context, obj client.Object, subresource string) (request, error) {
	k, err := s.kindFor(ctx, obj)
	if err != nil {
		return request{}, err
	}
	r := k.request(obj.GetNamespace(), obj.GetName())
	r.subresource = subresource
	if err := r.checkPath(); err != nil {
		return r, err
	}
	switch {
	case subresource != "" && subresource != "status":
		return r, errSubresource
	case subresource != "" && !k.hasStatus:
		return r, apierrors.NewNotFound(k.resource().GroupResource(), r.key.Name)
	}
	return r, nil
}

// checkPath refuses a namespace and name of which a client can make no URL.
func (r request) checkPath() error {
	switch faults := path.IsValidPathSegmentName(r.key.Name); {
	case r.key.Name == "":
		return errors.New("resource name may not be empty")
	case len(faults) > 0:
		return fmt.Errorf("invalid resource name %q: %v", r.key.Name, faults)
	case r.key.Namespace == "" && !r.kind.clusterWide:
		return errNoNamespace(r.kind)
	}
	return nil
}

func errNoNamespace(k servedKind) error {
	if k.builtIn {
		return errors.New("a " + k.Kind + " needs a namespace")
	}
	return errors.New("a " + k.Kind + " needs a namespace; if the kind is cluster-scoped, give childrentest.New its " +
		"CustomResourceDefinition or an object of that kind")
}

// whole encodes obj for a write that replaces all its fields.
func (s *Server) whole(obj client.Object) (*unstructured.Unstructured, error) {
	if _, ok := obj.(*metav1.PartialObjectMetadata); ok {
		return nil, errors.New("cannot create or update using only metadata; use Patch")
	}
	return s.Kinds.Encode(obj)
}

// reply makes a write, and decodes what it returns into obj.
func (s *Server) reply(r request, obj client.Object, write func() (*unstructured.Unstructured, error)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	u, err := write()
	if err != nil {
		return err
	}
	return r.kind.decode(u, obj)
}

// keepKind returns a function that gives obj its apiVersion and kind back, as a client does after an update or patch.
func keepKind(obj client.Object) func() {
	gvk := obj.GetObjectKind().GroupVersionKind()
	return func() { obj.GetObjectKind().SetGroupVersionKind(gvk) }
}

func (s *Server) clientCreate(ctx context.Context, _ client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
	k, err := s.kindFor(ctx, obj)
	if err != nil {
		return err
	}
	if obj.GetNamespace() == "" && !k.clusterWide {
		return errNoNamespace(k)
	}
	u, err := s.whole(obj)
	if err != nil {
		return err
	}
	o := new(client.CreateOptions).ApplyOptions(opts).AsCreateOptions()
	if err := invalidOptions("CreateOptions", metavalidation.ValidateCreateOptions(o)); err != nil {
		return err
	}
	r := k.request(obj.GetNamespace(), obj.GetName())
	r.manager, r.dryRun = o.FieldManager, len(o.DryRun) > 0
	return s.reply(r, obj, func() (*unstructured.Unstructured, error) { return s.post(r, u) })
}

func (s *Server) clientUpdate(ctx context.Context, subresource string, obj, body client.Object, opts *client.UpdateOptions) error {
	r, err := s.requestFor(ctx, obj, subresource)
	if err != nil {
		return err
	}
	u, err := s.whole(body)
	if err != nil {
		return err
	}
	o := opts.AsUpdateOptions()
	if err := invalidOptions("UpdateOptions", metavalidation.ValidateUpdateOptions(o)); err != nil {
		return err
	}
	r.manager, r.dryRun = o.FieldManager, len(o.DryRun) > 0
	defer keepKind(body)()
	return s.reply(r, body, func() (*unstructured.Unstructured, error) { return s.put(r, u) })
}

func (s *Server) clientPatch(ctx context.Context, subresource string, obj, body client.Object, p client.Patch, opts *client.PatchOptions) error {
	r, err := s.requestFor(ctx, obj, subresource)
	if err != nil {
		return err
	}
	data, err := p.Data(body)
	if err != nil {
		return err
	}
	defer keepKind(body)()
	return s.reply(r, body, func() (*unstructured.Unstructured, error) { return s.patch(r, p.Type(), data, opts.AsPatchOptions()) })
}

func (s *Server) clientApply(ctx context.Context, subresource string, config runtime.ApplyConfiguration, opts *client.ApplyOptions) error {
	data, err := json.Marshal(config)
	if err != nil {
		return err
	}
	u := &unstructured.Unstructured{}
	if err := u.UnmarshalJSON(data); err != nil {
		return err
	}
	r, err := s.requestFor(ctx, u, subresource)
	if err != nil {
		return err
	}
	err = s.reply(r, u, func() (*unstructured.Unstructured, error) {
		return s.patch(r, types.ApplyPatchType, data, opts.AsPatchOptions())
	})
	if err != nil {
		return err
	}
	return Recode(u, config)
}

func (s *Server) clientDelete(ctx context.Context, _ client.WithWatch, obj client.Object, opts ...client.DeleteOption) error {
	r, err := s.requestFor(ctx, obj, "")
	if err != nil {
		return err
	}
	o := new(client.DeleteOptions).ApplyOptions(opts).AsDeleteOptions()
	if err := invalidOptions("DeleteOptions", metavalidation.ValidateDeleteOptions(o)); err != nil {
		return err
	}
	r.dryRun = len(o.DryRun) > 0
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.delete(r, o)
}

func (s *Server) clientDeleteAllOf(ctx context.Context, base client.WithWatch, obj client.Object, opts ...client.DeleteAllOfOption) error {
	k, err := s.kindFor(ctx, obj)
	if err != nil {
		return err
	}
	o := new(client.DeleteAllOfOptions).ApplyOptions(opts)
	if o.Namespace == "" && !k.clusterWide || k.is("", "Namespace") {
		return apierrors.NewMethodNotSupported(k.resource().GroupResource(), "deletecollection across namespaces")
	}
	selected, err := newSelection(k, &o.ListOptions)
	if err != nil {
		return err
	}
	for _, u := range s.list(selected) {
		if err := s.clientDelete(ctx, base, u, &o.DeleteOptions); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
