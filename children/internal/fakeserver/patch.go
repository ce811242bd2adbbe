package fakeserver

import (
	"errors"
	"fmt"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4" // the API server's version: v5 refuses to replace a missing key
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/ptr"
)

func (s *Server) patch(r request, t types.PatchType, data []byte, opts *metav1.PatchOptions) (*unstructured.Unstructured, error) {
	if !r.kind.takes(t) {
		return nil, failure(http.StatusUnsupportedMediaType, fmt.Sprintf("%s takes no patch of type %s", r.kind.Kind, t))
	}
	if err := invalidOptions("PatchOptions", metavalidation.ValidatePatchOptions(opts, t)); err != nil {
		return nil, err
	}
	r.manager, r.dryRun = opts.FieldManager, len(opts.DryRun) > 0
	if t == types.ApplyPatchType {
		return s.apply(r, data, ptr.Deref(opts.Force, false))
	}
	old, err := s.get(r)
	if err != nil {
		return nil, err
	}
	u, err := r.kind.patched(old, t, data)
	if err != nil {
		return nil, err
	}
	if err := r.checkName(u); err != nil {
		return nil, err
	}
	if u, err = r.track(old, u); err != nil {
		return nil, err
	}
	return s.update(r, old, u)
}

func (k servedKind) takes(t types.PatchType) bool {
	if t == types.StrategicMergePatchType {
		return k.builtIn
	}
	return t == types.JSONPatchType || t == types.MergePatchType || t == types.ApplyPatchType
}

// patched returns the normalized result of a patch other than an apply.
func (k servedKind) patched(old *unstructured.Unstructured, t types.PatchType, patch []byte) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(old.Object)
	if err != nil {
		return nil, err
	}
	switch t {
	case types.MergePatchType:
		data, err = jsonpatch.MergePatch(data, patch)
	case types.StrategicMergePatchType:
		data, err = strategicpatch.StrategicMergePatch(data, patch, k.newObject())
	default:
		var steps jsonpatch.Patch
		if steps, err = jsonpatch.DecodePatch(patch); err != nil {
			break
		}
		if data, err = applySteps(steps, data); err != nil {
			return nil, failure(http.StatusUnprocessableEntity, err.Error())
		}
	}
	u := &unstructured.Unstructured{}
	if err == nil {
		err = u.UnmarshalJSON(data)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if u.GroupVersionKind() == k.GroupVersionKind {
		err = k.normalize(u)
	} else {
		err = errors.New("a patch can't change the apiVersion or kind")
	}
	if err != nil {
		return nil, apierrors.NewInvalid(k.GroupKind(), old.GetName(), field.ErrorList{field.Invalid(field.NewPath("patch"), string(patch), err.Error())})
	}
	return u, nil
}

// applySteps turns the library's panics, such as for a test with no value, into errors.
func applySteps(steps jsonpatch.Patch, data []byte) (patched []byte, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("the JSON patch is malformed: %v", value)
		}
	}()
	return steps.Apply(data)
}

func (s *Server) apply(r request, data []byte, force bool) (*unstructured.Unstructured, error) {
	config := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(data, &config.Object); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	old, missing := s.get(r)
	if missing != nil && r.subresource != "" {
		return nil, missing
	}
	u, err := r.merge(old, config, force)
	if err != nil {
		return nil, asStatus(err)
	}
	if old == nil && u.GetUID() != "" {
		return nil, r.conflict("uid mismatch: the provided object specified UID %s, and no existing object was found", u.GetUID())
	}
	if err := r.checkName(u); err != nil {
		return nil, err
	}
	if old == nil {
		u.SetResourceVersion("")
		return s.create(r, u)
	}
	return s.update(r, old, u)
}

// checkName refuses a patch that would rename or move its object.
func (r request) checkName(u *unstructured.Unstructured) error {
	moved := !r.kind.clusterWide && u.GetNamespace() != "" && u.GetNamespace() != r.key.Namespace
	if moved || u.GetName() != r.key.Name {
		return apierrors.NewBadRequest(fmt.Sprintf("the namespace and name of the object (%q, %q) do not match the request's (%q, %q)",
			u.GetNamespace(), u.GetName(), r.key.Namespace, r.key.Name))
	}
	return nil
}

// failure returns an error with an HTTP status and no causes.
func failure(code int, message string) error {
	err := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "", 0, false)
	err.ErrStatus.Message = message
	return err
}

// asStatus makes a 500 of an error that has no HTTP status, as a server does.
func asStatus(err error) error {
	if apierrors.ReasonForError(err) != metav1.StatusReasonUnknown {
		return err
	}
	return failure(http.StatusInternalServerError, err.Error())
}
