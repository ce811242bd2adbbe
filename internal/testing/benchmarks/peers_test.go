package benchmarks

import (
	"crypto/sha256"
	"encoding/json"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"
	"knative.dev/pkg/kmeta"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	kinlabels "github.com/kinship/kinship/labels"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// beside times two ways to do one job. Each reports whether it got the right answer.
func beside(b *testing.B, peer, kinship func() bool) {
	b.Run("impl=peer", repeat(peer))
	b.Run("impl=kinship", repeat(kinship))
}

func repeat(op func() bool) func(*testing.B) {
	return func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if !op() {
				b.Fatal("wrong answer")
			}
		}
	}
}

var checkout = names.ID{Group: "apps", Kind: "Deployment", Namespace: "payments-prod", Name: "checkout-api-canary"}

// Results go here so that the compiler can't keep them on the stack.
var (
	text    string
	sum     [sha256.Size]byte
	entries map[string]string
)

func BenchmarkPeerOf(b *testing.B) {
	id := []byte(checkout.String())
	beside(b,
		func() bool { sum = sha256.Sum256(id); return true },
		func() bool { text = hashkey.Of(checkout); return true },
	)
}

func BenchmarkPeerChild(b *testing.B) {
	parent := checkout
	parent.Name = strings.Repeat("checkout-api-canary-", 5)[:99] + "x"
	beside(b,
		func() bool { text = kmeta.ChildName(parent.Name, "-metrics"); return len(text) <= 63 },
		func() bool { text, _ = names.DNSLabel.Child(parent, "metrics"); return text != "" },
	)
}

const validName = "checkout-api-canary.payments-prod"

func BenchmarkPeerValidate(b *testing.B) {
	beside(b,
		func() bool { return len(validation.IsDNS1123Subdomain(validName)) == 0 },
		func() bool { return names.Subdomain.Validate(validName) == nil },
	)
}

func BenchmarkPeerFit(b *testing.B) {
	beside(b,
		func() bool { return len(validation.IsValidLabelValue(validName)) == 0 },
		func() bool { text, _ = names.LabelValue.Fit(validName); return len(text) == len(validName) },
	)
}

func BenchmarkPeerFinalizerAdd(b *testing.B) {
	// Cloned, as if decoded: equal pointers would spare both sides the comparison.
	const name = "example.com/cleanup"
	obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Finalizers: []string{"backup.example.com/hold", "kubernetes.io/pvc-protection", strings.Clone(name)}}}
	finalizer := finalizers.MustNew(name)
	beside(b,
		func() bool { return !controllerutil.AddFinalizer(obj, name) },
		func() bool { changed, err := finalizer.Add(obj); return !changed && err == nil },
	)
}

func BenchmarkPeerLabelsMerge(b *testing.B) {
	desired := map[string]string{"app.kubernetes.io/name": "checkout", "team": "payments", "tier": "web"}
	current := map[string]string{"pod-template-hash": "74c46db67f", "topology.kubernetes.io/zone": "a"}
	for k, v := range desired {
		current[strings.Clone(k)] = strings.Clone(v)
	}
	beside(b,
		func() bool { entries = kmeta.UnionMaps(current, desired); return len(entries) == 5 }, //nolint:staticcheck // the name that controllers use; it is kmap.Union
		func() bool { entries, _ = kinlabels.Merge(current, desired); return len(entries) == 5 },
	)
}

func BenchmarkPeerSetController(b *testing.B) {
	owner := &appsv1.Deployment{ObjectMeta: objectMeta(checkout.Namespace, checkout.Name, nil, "")}
	obj := &corev1.ConfigMap{ObjectMeta: objectMeta(checkout.Namespace, "config", owner, "Deployment")}
	kind := appsv1.SchemeGroupVersion.WithKind("Deployment")
	beside(b,
		func() bool { return controllerutil.SetControllerReference(owner, obj, scheme.Scheme) == nil },
		func() bool { changed, err := ownership.SetController(obj, owner, kind); return !changed && err == nil },
	)
}

func BenchmarkPeerContent(b *testing.B) {
	amounts := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m"), corev1.ResourceMemory: resource.MustParse("256Mi")}
	container := corev1.Container{
		Name: "main", Image: "registry.example/checkout:1.24.3", Args: []string{"--port=8080", "--log-level=info"},
		Ports:          []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
		Env:            []corev1.EnvVar{{Name: "MODE", Value: "prod"}, {Name: "POD", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}}},
		Resources:      corev1.ResourceRequirements{Requests: amounts, Limits: amounts},
		VolumeMounts:   []corev1.VolumeMount{{Name: "cache", MountPath: "/cache"}},
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/ready", Port: intstr.FromString("http")}}},
	}
	template := &corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "checkout", "team": "payments", "tier": "web"}},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{container, container}, ServiceAccountName: "checkout",
			Volumes: []corev1.Volume{{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
		},
	}
	beside(b,
		func() bool { data, err := json.Marshal(template); sum = sha256.Sum256(data); return err == nil },
		func() bool { text, _ = hashkey.Content(template); return text != "" },
	)
}
