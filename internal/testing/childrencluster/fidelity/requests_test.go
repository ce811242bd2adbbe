package fidelity

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

// This file has the odd and malformed requests that random sequences don't draw.

// A request is about obj, which exists and has a label, an annotation and a finalizer.
type request func(ctx context.Context, c client.Client, obj *unstructured.Unstructured) error

// compareRequests sends each request to an object of a built-in kind and one of a custom kind, and compares the errors
// and what is then stored.
func compareRequests(t *testing.T, requests map[string]request) {
	t.Parallel()
	namespace := controlplane.Namespace(t, admin)
	for _, kind := range []schema.GroupVersionKind{configMap, widget} {
		t.Run(kind.Kind, func(t *testing.T) {
			n := 0
			for name, send := range requests {
				n++
				at := slot{kind, namespace, fmt.Sprint("a", n)}
				t.Run(name, func(t *testing.T) {
					alike(t, func(p *probe) {
						ctx, obj := t.Context(), at.object()
						obj.SetLabels(map[string]string{"a": "1"})
						obj.SetAnnotations(map[string]string{"a": "<1>"})
						obj.SetFinalizers([]string{"example.com/a"})
						require.NoError(t, p.Create(ctx, obj, client.FieldOwner("creator")))
						s := &side{p, []slot{at}, []state{{at: obj.DeepCopy()}}}
						p.note("answer", outcome(send(ctx, p, obj)))
						p.note("stored", string(must(json.Marshal(s.describe(must(s.read(ctx)))))))
					})
				})
			}
		})
	}
}

// patches makes a request of each patch, in which KIND stands for the object's apiVersion and kind, and NAME for its name.
func patches(t types.PatchType, texts ...string) map[string]request {
	requests := map[string]request{}
	for _, text := range texts {
		requests[text] = func(ctx context.Context, c client.Client, obj *unstructured.Unstructured) error {
			data := strings.NewReplacer("KIND", fmt.Sprintf(`"apiVersion":%q,"kind":%q`, obj.GetAPIVersion(), obj.GetKind()),
				"NAME", fmt.Sprintf(`"name":%q`, obj.GetName())).Replace(text)
			return c.Patch(ctx, obj, client.RawPatch(t, []byte(data)), client.FieldOwner("ann"))
		}
	}
	return requests
}

func TestOddJSONPatches(t *testing.T) {
	compareRequests(t, patches(types.JSONPatchType,
		`[]`, `{}`, `[`, `null`, `[1]`, `[{}]`,
		`[{"op":"swap","path":"/metadata/labels/a"}]`,
		`[{"op":"add","path":"/metadata/labels/b"}]`,
		`[{"op":"add","path":"/metadata/labels/b","value":null}]`,
		`[{"op":"add","path":"/metadata/labels/b","value":1}]`,
		`[{"op":"add","path":"metadata/labels/b","value":"1"}]`,
		`[{"op":"add","path":"/metadata/labels/example.com~1b","value":"1"}]`,
		`[{"op":"add","path":"/metadata/labels/example.com/b","value":"1"}]`,
		`[{"op":"add","path":"/metadata/finalizers/2","value":"example.com/b"}]`,
		`[{"op":"add","path":"/metadata/finalizers/-","value":"example.com/a"}]`,
		`[{"op":"add","path":"/metadata/ownerReferences/-","value":{}}]`,
		`[{"op":"replace","path":"/metadata/labels/b","value":"1"}]`,
		`[{"op":"replace","path":"/metadata/ownerReferences","value":[]}]`,
		`[{"op":"replace","path":"/metadata/finalizers/1","value":"example.com/b"}]`,
		`[{"op":"remove","path":"/metadata/labels/b"}]`,
		`[{"op":"remove","path":"/metadata/finalizers/-1"}]`,
		`[{"op":"remove","path":"/metadata/uid"}]`,
		`[{"op":"remove","path":"/metadata"}]`,
		`[{"op":"move","from":"/metadata/labels/a","path":"/metadata/labels/b"}]`,
		`[{"op":"copy","from":"/metadata/labels/c","path":"/metadata/labels/b"}]`,
		`[{"op":"test","path":"/metadata/ownerReferences","value":null}]`,
		`[{"op":"test","path":"/metadata/ownerReferences","value":[]}]`,
		`[{"op":"test","path":"/metadata/finalizers","value":null}]`,
		`[{"op":"test","path":"/metadata/annotations/a","value":"<1>"}]`,
		`[{"op":"test","path":"/metadata/annotations/a","value":"\u003c1\u003e"}]`,
	))
}

func TestOddMergePatches(t *testing.T) {
	compareRequests(t, patches(types.MergePatchType,
		``, `{`, `null`, `[]`, `"a"`,
		`{"metadata":null}`,
		`{"metadata":{"name":null}}`, `{"metadata":{"name":"b"}}`, `{"metadata":{"namespace":null}}`, `{"metadata":{"namespace":"b"}}`,
		`{"metadata":{"generateName":"b-"}}`, `{"metadata":{"generateName":"B_"}}`, `{"metadata":{"generation":9}}`,
		`{"metadata":{"selfLink":"/a"}}`, `{"metadata":{"unknown":1}}`, `{"metadata":{"Labels":{"b":"1"}}}`,
		`{"metadata":{"uid":null}}`,
		`{"metadata":{"creationTimestamp":"2020-01-01T00:00:00Z"}}`,
		`{"metadata":{"deletionTimestamp":"2020-01-01T00:00:00Z"}}`,
		`{"metadata":{"deletionGracePeriodSeconds":1}}`,
		`{"metadata":{"labels":{"a":1}}}`, `{"metadata":{"labels":{}}}`, `{"metadata":{"labels":{"Example.com/a":"1"}}}`,
		`{"metadata":{"annotations":{"Example.com/a":"1"}}}`,
		`{"metadata":{"finalizers":["orphan","foregroundDeletion"]}}`, `{"metadata":{"finalizers":[""]}}`,
		`{"metadata":{"managedFields":[{}]}}`, `{"metadata":{"managedFields":[{"manager":"a"}]}}`,
		`{"metadata":{"ownerReferences":[{}]}}`,
		`{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Event","name":"a","uid":"a"}]}}`,
		`{"metadata":{"ownerReferences":[{"apiVersion":"a/b/c","kind":"A","name":"a","uid":"a"}]}}`,
	))
}

func TestOddStrategicPatches(t *testing.T) {
	compareRequests(t, patches(types.StrategicMergePatchType,
		`{`, `[]`, `null`, `{"metadata":{"labels":{"a":1}}}`,
		`{"metadata":{"finalizers":[]}}`, `{"metadata":{"finalizers":null}}`, `{"metadata":{"finalizers":"a"}}`,
		`{"metadata":{"$deleteFromPrimitiveList/finalizers":["example.com/a"]}}`,
		`{"metadata":{"labels":{"$patch":"replace","b":"1"}}}`,
		`{"metadata":{"ownerReferences":[{"$patch":"delete","uid":"a"}]}}`,
	))
}

func TestOddApplies(t *testing.T) {
	compareRequests(t, patches(types.ApplyPatchType,
		``, `{`, `{}`, `[]`, `{KIND}`, `{"metadata":{NAME}}`, `{KIND,"metadata":{NAME}}`, `{KIND,"metadata":{"name":"b"}}`,
		`{"apiVersion":"v1","kind":"Secret","metadata":{NAME}}`,
		`{KIND,"metadata":{NAME,"unknown":1}}`, `{KIND,"metadata":{NAME,"creationTimestamp":null}}`, `{KIND,"metadata":{NAME,"generation":9}}`,
		`{KIND,"metadata":{NAME,"labels":null}}`, `{KIND,"metadata":{NAME,"labels":{"a":1}}}`,
		`{KIND,"metadata":{NAME,"labels":{"a":"1"}}}`, `{KIND,"metadata":{NAME,"labels":{"a":"2"}}}`,
		`{KIND,"metadata":{NAME,"finalizers":["example.com/b","example.com/b"]}}`,
		`{KIND,"metadata":{NAME,"managedFields":[{"manager":"a"}]}}`,
		`{KIND,"metadata":{NAME,"ownerReferences":[{"name":"a"}]}}`,
	))
}

func TestOddOptionsAndNames(t *testing.T) {
	type object = *unstructured.Unstructured
	deletes := func(each ...client.DeleteOption) request {
		return func(ctx context.Context, c client.Client, obj object) (err error) {
			for _, opt := range each {
				err = c.Delete(ctx, obj, opt)
			}
			return err
		}
	}
	named := func(namespace, name string, send request) request {
		return func(ctx context.Context, c client.Client, obj object) error {
			return send(ctx, c, slot{obj.GroupVersionKind(), strings.Replace(namespace, "same", obj.GetNamespace(), 1), name}.object())
		}
	}
	get := func(ctx context.Context, c client.Client, obj object) error {
		return c.Get(ctx, client.ObjectKeyFromObject(obj), obj)
	}
	create := func(opts ...client.CreateOption) request {
		return func(ctx context.Context, c client.Client, obj object) error { return c.Create(ctx, obj, opts...) }
	}
	update := func(opts ...client.UpdateOption) request {
		return func(ctx context.Context, c client.Client, obj object) error { return c.Update(ctx, obj, opts...) }
	}
	generate := func(prefix string) request {
		return named("same", "", func(ctx context.Context, c client.Client, obj object) error {
			obj.SetGenerateName(prefix)
			return c.Create(ctx, obj)
		})
	}
	orphans := func(orphan bool) client.DeleteOption {
		return &client.DeleteOptions{Raw: &metav1.DeleteOptions{OrphanDependents: &orphan}}
	}
	// The real collector would take its finalizer away at a moment of its own.
	collected := func(send request) request {
		return func(ctx context.Context, c client.Client, obj object) error {
			if err := c.Patch(ctx, obj, mergePatch(`{"metadata":{"finalizers":["example.com/a","orphan"]}}`)); err != nil {
				return err
			}
			return send(ctx, c, obj)
		}
	}
	longManager, someDryRun := client.FieldOwner(strings.Repeat("a", 129)), []string{"Some"}
	compareRequests(t, map[string]request{
		"get with no name":             named("same", "", get),
		"get with no namespace":        named("", "a", get),
		"get with a slash":             named("same", "a/b", get),
		"delete with a slash":          named("same", "a/b", deletes(&client.DeleteOptions{})),
		"delete of ..":                 named("same", "..", deletes(&client.DeleteOptions{})),
		"create with no name":          named("same", "", create()),
		"create with a slash":          named("same", "a/b", create()),
		"create what was read":         create(),
		"dry run of that":              create(client.DryRunAll),
		"create with a long manager":   named("same", "b", create(longManager)),
		"update with a long manager":   update(longManager),
		"create with a bad dry run":    named("same", "b", create(&client.CreateOptions{DryRun: someDryRun})),
		"update with a bad dry run":    update(&client.UpdateOptions{DryRun: someDryRun}),
		"delete with a bad dry run":    deletes(&client.DeleteOptions{DryRun: someDryRun}),
		"generate from a long prefix":  generate(strings.Repeat("a", 253)),
		"generate from a longer one":   generate(strings.Repeat("a", 254)),
		"generate from a dot":          generate("a."),
		"delete with a grace period":   deletes(client.GracePeriodSeconds(30)),
		"delete with an empty UID":     deletes(client.Preconditions{UID: ptr.To[types.UID]("")}),
		"delete with an empty version": deletes(client.Preconditions{ResourceVersion: ptr.To("")}),
		"delete twice":                 deletes(&client.DeleteOptions{}, &client.DeleteOptions{}),
		"orphanDependents and a policy": func(ctx context.Context, c client.Client, obj object) error {
			return c.Delete(ctx, obj, orphans(true), client.PropagationPolicy(metav1.DeletePropagationOrphan))
		},
		"orphanDependents false": collected(deletes(orphans(false))),
		"background over orphan": collected(deletes(client.PropagationPolicy(metav1.DeletePropagationBackground))),
		"force on a merge patch": func(ctx context.Context, c client.Client, obj object) error {
			return c.Patch(ctx, obj, mergePatch(`{}`), client.ForceOwnership)
		},
		"another kind": func(ctx context.Context, c client.Client, obj object) error {
			if err := c.Patch(ctx, obj, mergePatch(`{"kind":"Secret"}`)); !apierrors.IsInvalid(err) { // the causes differ
				return errors.Join(errors.New("not Invalid"), err)
			}
			return nil
		},
		"large annotations": func(ctx context.Context, c client.Client, obj object) error {
			obj.SetAnnotations(map[string]string{"a": strings.Repeat("a", 256<<10)})
			return c.Update(ctx, obj)
		},
	})
}
