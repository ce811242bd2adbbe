package childrencluster

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// Each secret value in these tests has these digits, so that a part of one is found too.
const (
	secretDigits         = "73914628"
	oldSecret, newSecret = "old-" + secretDigits, "new-" + secretDigits
)

// assertKeptSecret checks all that the operator has said: its log, errors, Problems, conditions and Events.
func (r *reporter) assertKeptSecret() {
	r.t.Helper()
	r.Stop()
	said := fmt.Sprintln(r.log(), r.statusWrites())
	for _, event := range r.events() {
		said += event.Note + "\n"
	}
	for _, form := range []string{secretDigits, base64.RawStdEncoding.EncodeToString([]byte(oldSecret)), base64.RawStdEncoding.EncodeToString([]byte(newSecret))} {
		assert.Empty(r.t, regexp.MustCompile(".*"+regexp.QuoteMeta(form)+".*").FindString(said))
	}
}

func secretByApply(namespace, value string) children.Child {
	return children.Apply(corev1ac.Secret("a", namespace).WithStringData(strs{"password": value}))
}

func secretByUpdate(namespace, value string) children.Child {
	obj := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "a"}}
	return children.Update(obj, func() error { obj.Data = map[string][]byte{"password": []byte(value)}; return nil })
}

func jobByApply(namespace, value string) children.Child {
	return children.Apply(idleJob(namespace, value))
}

func jobByUpdate(namespace, value string) children.Child {
	obj := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "a"}, Spec: controlplane.JobSpec("a")}
	obj.Spec.Suspend = ptr.To(true)
	return children.Update(obj, func() error {
		obj.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "PASSWORD", Value: value}}
		return nil
	})
}

func TestNoSecretValueIsToldOfWhenAChangeIsRefused(t *testing.T) {
	t.Parallel()
	const env = ".spec.template.spec.containers[0].env[0].value"
	pod := func(prefix string) func(namespace, value string) children.Child {
		return func(namespace, value string) children.Child {
			return children.Apply(corev1ac.Pod("a", namespace).WithSpec(withEnv(prefix + value).Spec))
		}
	}
	for name, test := range map[string]struct {
		child func(namespace, value string) children.Child
		// If resource is set, a policy refuses the change, and echoes this field of both versions.
		resource, field string
		cause           string
	}{
		"AppliedJob":           {child: jobByApply, cause: "field is immutable"},
		"UpdatedJob":           {child: jobByUpdate, cause: "field is immutable"},
		"PodWhoseRefusalDiffs": {child: pod(""), cause: "pod updates may not change"},
		// On 1.30 the diff breaks such values into pieces.
		"PodWithALongValue":     {child: pod("postgres://app@db.example.com:5432/app?sslmode=verify-full&connect_timeout=10&password="), cause: "pod updates may not change"},
		"PodWithLines":          {child: pod(strings.Repeat("a line of a key, which is as long as such lines are\n", 6)), cause: "pod updates may not change"},
		"PolicyOnAppliedSecret": {secretByApply, "secrets", ".data.password", "may not become"},
		"PolicyOnUpdatedSecret": {secretByUpdate, "secrets", ".data.password", "may not become"},
		"PolicyOnEnv": {resource: "deployments", field: env, cause: "may not become", child: func(namespace, value string) children.Child {
			pods := withEnv(value).WithLabels(strs{"app": "a"})
			pods.Spec.WithRestartPolicy(corev1.RestartPolicyAlways)
			return children.Apply(appsv1ac.Deployment("a", namespace).WithSpec(appsv1ac.DeploymentSpec().WithReplicas(0).
				WithSelector(metav1ac.LabelSelector().WithMatchLabels(pods.Labels)).WithTemplate(pods)))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReporter(t, &corev1.Secret{}, &corev1.Pod{}, &batchv1.Job{}, &appsv1.Deployment{})
			r.run(func(owner shop) []children.Child {
				if specOf(owner, "password") == "" {
					return []children.Child{test.child(r.home, oldSecret)}
				}
				return []children.Child{test.child(r.home, newSecret)}
			})
			owner := r.create("a")
			r.awaitReason(owner, synced)
			if named := (metav1.ObjectMeta{Namespace: r.home, Name: "probe"}); test.resource != "" {
				probes := map[string]client.Object{"secrets": &corev1.Secret{ObjectMeta: named}, "deployments": controlplane.Deployment(named, "probe")}
				refuse(t, test.resource, fmt.Sprintf("string(oldObject%s) + ' may not become ' + string(object%[1]s)", test.field), probes[test.resource])
			}
			r.setSpec(owner, `{"password":"new"}`)
			r.awaitReason(owner, children.ReasonFailed, test.cause)
			controlplane.AwaitEvent(t, admin, owner, "Failed", test.cause)
			r.assertKeptSecret()
		})
	}
}

func TestNoSecretValueIsToldOfWhenAConfigIsMalformed(t *testing.T) {
	t.Parallel()
	const secret, pod = `{apiVersion: v1, kind: Secret, %s}`, `{apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: a, env: %s}]}}`
	for name, config := range (strs{
		"ANumberInEnv":        fmt.Sprintf(pod, `[{name: PIN, value: `+secretDigits+`}]`),
		"AMapInEnv":           fmt.Sprintf(pod, `[{name: PIN, value: {name: `+newSecret+`}}]`),
		"EnvAsAMap":           fmt.Sprintf(pod, `{PASSWORD: `+newSecret+`}`),
		"EnvAsStrings":        fmt.Sprintf(pod, `[PASSWORD=`+newSecret+`]`),
		"AValueAndASource":    fmt.Sprintf(pod, `[{name: PIN, value: `+newSecret+`, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]`),
		"ANumberInData":       fmt.Sprintf(secret, `data: {pin: `+secretDigits+`}`),
		"ANumberInStringData": fmt.Sprintf(secret, `stringData: {pin: `+secretDigits+`}`),
		"AMapInStringData":    fmt.Sprintf(secret, `stringData: {config: {password: `+newSecret+`}}`),
		"DataAsAList":         fmt.Sprintf(secret, `data: [{password: `+newSecret+`}]`),
		"StringDataAsAString": fmt.Sprintf(secret, `stringData: password=`+newSecret),
		"DataThatIsNotBase64": fmt.Sprintf(secret, `data: {password: `+newSecret+`}`),
		"ABadDockerConfig":    fmt.Sprintf(secret, `type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: `+newSecret+`}`),
	}) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReporter(t, &corev1.Secret{}, &corev1.Pod{})
			r.run(wantingAlways(fromYAML(t, r.home, config)))
			owner := r.create("a")
			r.awaitReason(owner, children.ReasonFailed)
			controlplane.AwaitEvent(t, admin, owner, "Failed", r.home)
			r.assertKeptSecret()
		})
	}
}

func TestNoSecretValueIsToldOfWhenAPatchedObjectCannotBeDecoded(t *testing.T) {
	t.Parallel()
	r := newReporter(t, &corev1.PodTemplate{})
	r.run(func(owner shop) []children.Child {
		obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "PodTemplate", "metadata": map[string]any{"namespace": r.home, "name": "a"}}}
		return []children.Child{children.Update(obj, func() error {
			env := `[{name: URL, value: "db?a=1&password=` + newSecret + `"}, {name: PORT, value: ` + cmp.Or(specOf(owner, "port"), "none") + `}]`
			var template map[string]any
			err := yaml.Unmarshal([]byte(`{spec: {containers: [{name: a, image: a, env: `+env+`}]}}`), &template)
			obj.Object["template"] = template
			return err
		})}
	})
	owner := r.create("a")
	r.awaitReason(owner, synced)
	r.setSpec(owner, `{"port":"5432"}`)
	r.awaitReason(owner, children.ReasonFailed, "cannot unmarshal number")
	r.assertKeptSecret()
}

func TestNoSecretValueIsToldOfWhenAChangeIsUndone(t *testing.T) {
	t.Parallel()
	r := newReporter(t, &corev1.Secret{})
	r.run(wantingAlways(secretByApply(r.home, oldSecret)))
	owner := r.create("a")
	r.awaitReason(owner, synced)
	controlplane.Patch(t, admin, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.home, Name: "a"}}, `{"stringData":{"password":"`+newSecret+`"}}`)
	controlplane.AwaitEvent(t, admin, owner, "Reverted", ".data.password")
	r.assertKeptSecret()
}
