package childrencluster

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

func TestTheStatusIsWrittenOnceWhileAChildKeepsFailing(t *testing.T) {
	t.Parallel()
	badLabels := strs{"a": "not valid", "b": "nor this", "c": "-c", "d": "d-", "e e": "e"}
	for name, test := range map[string]struct {
		want  func(namespace string) []children.Child
		cause string // in the error
	}{
		// Through 1.33 the refusal prints the template, with the addresses of its pointers.
		"AJobsTemplate": {cause: "field is immutable", want: func(namespace string) []children.Child {
			return []children.Child{children.Apply(idleJob(namespace, "another"))}
		}},
		// The server finds these causes in the order of a map.
		"AppliedLabels": {cause: "metadata.labels", want: func(namespace string) []children.Child {
			return []children.Child{children.Apply(corev1ac.ConfigMap("a", namespace).WithLabels(badLabels))}
		}},
		"UpdatedLabels": {cause: "metadata.labels", want: func(namespace string) []children.Child {
			obj := configMap(namespace, "a")
			return []children.Child{children.Update(obj, func() error { maps.Copy(obj.Labels, badLabels); return nil })}
		}},
		"WronglyTypedValues": {cause: "expected string", want: func(namespace string) []children.Child {
			return []children.Child{fromYAML(t, namespace, `{apiVersion: v1, kind: ConfigMap, data: {a: 1, b: 2, c: true, d: [4], e: 5}}`)}
		}},
		"UnknownFields": {cause: "not declared in schema", want: func(namespace string) []children.Child {
			return []children.Child{fromYAML(t, namespace, `{apiVersion: v1, kind: ConfigMap, a: 1, b: 2, c: 3, d: 4}`)}
		}},
		"AnotherJobsUID": {cause: "controller-uid", want: func(namespace string) []children.Child {
			job := idleJob(namespace, "password").WithName("b")
			job.Spec.Template.WithLabels(strs{"controller-uid": "copied"})
			return []children.Child{children.Apply(job)}
		}},
		"NotBase64": {cause: "illegal base64", want: func(namespace string) []children.Child {
			return []children.Child{fromYAML(t, namespace, `{apiVersion: v1, kind: Secret, data: {a: "x!xx", b: "xx!x", c: "xxx!"}}`)}
		}},
		"ManyChildren": {cause: "7 more", want: func(namespace string) (want []children.Child) {
			for i := range 12 {
				want = append(want, byApply(namespace, fmt.Sprint("n", i), strs{"not a key": ""}))
			}
			return want
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReporter(t, &batchv1.Job{}, &corev1.ConfigMap{}, &corev1.Secret{})
			r.retry = retryEvery(10 * time.Millisecond)
			r.run(func(owner shop) []children.Child {
				if specOf(owner, "edit") == "" {
					return []children.Child{children.Apply(idleJob(r.home, "password"))}
				}
				return test.want(r.home)
			})
			owner := r.create("a")
			r.awaitReason(owner, synced)
			r.setSpec(owner, `{"edit":"bad"}`)
			r.awaitReason(owner, children.ReasonFailed)
			r.awaitError(owner, test.cause)
			enough := r.passes.Load() + 20
			controlplane.Eventually(t, func(collect *assert.CollectT) { assert.Greater(collect, r.passes.Load(), enough) })

			assert.Len(t, r.statusWrites(), 2, "one for each generation")
			// A pass records six at most, and the write of the status begins a new series of each.
			assert.LessOrEqual(t, len(r.events()), 12)
		})
	}
}

// fromYAML wants an applied child with the name "a".
func fromYAML(t *testing.T, namespace, text string) children.Child {
	obj := &unstructured.Unstructured{}
	assert.NoError(t, yaml.Unmarshal([]byte(text), obj))
	obj.SetNamespace(namespace)
	obj.SetName("a")
	return applying(obj)
}
