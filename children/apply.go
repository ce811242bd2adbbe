package children

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
	kinlabels "github.com/kinship/kinship/labels"
)

// apply writes an Apply child, and returns the child as it then is.
func (wr *writer) apply(ctx context.Context, w *wanted, have client.Object) (_ client.Object, err error) {
	last := wr.checked[w.id]
	if have != nil && last.revision == w.revisionOf(have) {
		return have, nil
	}
	// An apply can't remove another manager's entries, such as the ref to an earlier owner.
	if have != nil {
		if have, err = wr.remark(ctx, have, w); err != nil {
			return nil, err
		}
	}
	body, err := wr.markedBody(w, have)
	if err != nil {
		return nil, err
	}
	compared := &unstructured.Unstructured{Object: blank(body.Object, w.createOnly...)}
	if have != nil {
		switch found, err := wr.driftOf(have, compared); {
		case err != nil:
			return nil, err
		case found == drift{}, found == last.rewritten, found == last.rewrittenIfStripped:
			last.revision = w.revisionOf(have)
			wr.checked[w.id] = last
			return have, nil
		}
	}
	now, err := wr.send(ctx, w, have, body)
	if err == nil {
		wr.checked[w.id] = wr.checkReply(w, now, compared)
	}
	return now, err
}

// send applies a copy of the marked config, unless the name no longer holds have.
func (wr *writer) send(ctx context.Context, w *wanted, have client.Object, body *unstructured.Unstructured) (_ client.Object, err error) {
	now := body.DeepCopy()
	if have == nil {
		// No stored object has this version, so the server answers 409 if the name is
		// taken. A Create would make us a second manager of every field, which
		// no later apply could remove.
		now.SetResourceVersion("1")
	} else {
		if have, err = wr.keepCreateOnly(ctx, w, have, now); err != nil {
			return nil, err
		}
		now.SetResourceVersion(have.GetResourceVersion())
		now.SetUID(have.GetUID()) // without it, applying to a deleted child would create it again
	}
	err = wr.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(now), client.FieldOwner(wr.fieldManager), client.ForceOwnership)
	if have != nil && apierrors.IsInvalid(err) {
		return nil, wr.replace(ctx, w, have, body, err)
	}
	return now, err
}

// checkReply notes how the server's reply to an apply differs from the config, as a cache will show it.
func (c *claimant) checkReply(w *wanted, reply client.Object, body *unstructured.Unstructured) check {
	result := check{revision: w.revisionOf(reply)}
	// An error here costs only another apply.
	if cached, err := convert(clone(reply), w.kind.object); err == nil {
		result.rewritten, _ = c.driftOf(cached, body)
		cached.SetManagedFields(nil)
		result.rewrittenIfStripped, _ = c.driftOf(cached, body)
	}
	return result
}

func (w *wanted) revisionOf(have client.Object) revision {
	return revision{have.GetResourceVersion(), w.sum, w.marking}
}

// bodyOf returns config as an object, without what only the server sets, and the hash of its JSON.
func bodyOf(config runtime.ApplyConfiguration) (body *unstructured.Unstructured, sum [sha256.Size]byte, err error) {
	body = &unstructured.Unstructured{}
	data, err := json.Marshal(config)
	if err == nil {
		err = json.Unmarshal(data, &body.Object)
	}
	if err != nil {
		return nil, sum, err
	}
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(body.Object, "metadata", field)
	}
	if isSecret(body) {
		err = foldStringData(body)
	}
	return body, sha256.Sum256(data), err
}

func isSecret(body *unstructured.Unstructured) bool {
	return body.GroupVersionKind().GroupKind() == schema.GroupKind{Kind: "Secret"}
}

// foldStringData moves a Secret's stringData into data. The server does so too,
// but then can't remove a key that is no longer given.
func foldStringData(secret *unstructured.Unstructured) error {
	if secret.Object["stringData"] == nil {
		return nil
	}
	values, ok := secret.Object["stringData"].(map[string]any)
	if !ok {
		return fmt.Errorf("the stringData of Secret %q is not a map", secret.GetName())
	}
	delete(secret.Object, "stringData")
	for key, value := range values {
		text, ok := value.(string)
		if !ok {
			return fmt.Errorf("stringData[%q] of Secret %q is not a string", key, secret.GetName())
		}
		if err := unstructured.SetNestedField(secret.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", key); err != nil {
			return err
		}
	}
	return nil
}

// markedBody returns w's config with the owner's marks and the config's own hash.
// The hash shows when a field is no longer given, which the child itself can't.
func (c *claimant) markedBody(w *wanted, have client.Object) (*unstructured.Unstructured, error) {
	body, hashed := w.body.DeepCopy(), blank(w.body.Object, w.createOnly...)
	if data, ok := hashed["data"].(map[string]any); ok && isSecret(body) {
		// A hash of the values would let whoever sees the annotation test guesses.
		keys := map[string]any{}
		for key := range data {
			keys[key] = ""
		}
		hashed = maps.Clone(hashed)
		hashed["data"] = keys
	}
	hash, err := appliedValue(hashed)
	if err == nil {
		err = c.mark(body, w)
	}
	if err != nil {
		return nil, err
	}
	if !mayBeCustom(w.id.Group) {
		dropEmptyProtocols([]any{body.Object["spec"], body.Object["template"]})
	}
	labels, annotations := map[string]string{}, map[string]string{c.appliedKey: hash}
	if have != nil && w.shared {
		// All owners apply as one manager, so leaving out another's stamp would remove it.
		haveLabels, haveAnnotations := have.GetLabels(), have.GetAnnotations()
		for _, stamp := range c.otherStamps(have) {
			if stamp.Verdict == hashkey.Ours && !c.isShareStamp(stamp) {
				continue // another Marker's
			}
			if value, ok := haveLabels[stamp.Key]; ok {
				labels[stamp.Key] = value
			}
			annotations[stamp.Key] = haveAnnotations[stamp.Key]
		}
	}
	labels, _ = kinlabels.Merge(body.GetLabels(), labels)
	annotations, _ = kinlabels.Merge(body.GetAnnotations(), annotations)
	body.SetLabels(labels)
	body.SetAnnotations(annotations)
	return body, nil
}

// dropEmptyProtocols removes the protocol "" from each port in a part of a built-in kind. The
// server merges a list by its keys before it defaults them, so each apply would add the
// port again. No other key of a built-in list has a default, and a custom kind stores "" as it is.
func dropEmptyProtocols(part any) {
	switch part := part.(type) {
	case map[string]any:
		for _, field := range part {
			dropEmptyProtocols(field)
		}
	case []any:
		for _, item := range part {
			if port, ok := item.(map[string]any); ok && (port["protocol"] == "" || port["protocol"] == nil) {
				delete(port, "protocol")
			}
			dropEmptyProtocols(item)
		}
	}
}

// mayBeCustom reports whether a CustomResourceDefinition could define kinds in the group.
func mayBeCustom(group string) bool { return strings.Contains(group, ".") }

// readWhole reads have again, live, because a Go type or a cache's transform may have dropped a value.
func (wr *writer) readWhole(ctx context.Context, w *wanted, have client.Object) (*unstructured.Unstructured, error) {
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(w.kind.GroupVersionKind)
	if err := wr.live.Get(ctx, client.ObjectKeyFromObject(have), stored); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("can't read its stored fields: %w", err)
	}
	if stored.GetResourceVersion() != have.GetResourceVersion() {
		return nil, apierrors.NewConflict(schema.GroupResource{Group: w.id.Group, Resource: w.id.Kind}, w.id.Name,
			errors.New("the child has changed or gone since it was read; reconcile its owner again"))
	}
	return stored, nil
}
