package benchmarks

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
)

func withoutOptions(owner client.Object) []children.Child {
	return append(appliedWorkload(owner), appliedConfigMap(owner, owner.GetName()+"-kept"))
}

// withOptions wants the same four children, and gives each as many options as go together.
func withOptions(owner client.Object) []children.Child {
	replace := children.Replace(metav1.DeletePropagationOrphan)
	return []children.Child{
		children.Apply(configMapConfig(owner, owner.GetName()), children.Retain(), children.CreateOnly("data", "cache.conf"),
			children.Await(func(config *corev1.ConfigMap) bool { return len(config.Data) > 0 })),
		children.Apply(serviceConfig(owner), children.DeleteFirst(), replace),
		children.Apply(statefulSetConfig(owner), children.CreateOnly("spec", "replicas"), replace, children.Into(&appsv1.StatefulSet{}),
			children.Await(func(pods *appsv1.StatefulSet) bool { return pods.UID != "" })),
		children.Keep(configMap(owner, owner.GetName()+"-kept").obj, children.Retain()),
	}
}

// BenchmarkChildrenOptions times the idle passes of 100 owners, without and with the options of a child's life.
func BenchmarkChildrenOptions(b *testing.B) {
	for _, impl := range []struct {
		name string
		want func(client.Object) []children.Child
	}{{"without", withoutOptions}, {"with", withOptions}} {
		b.Run("impl="+impl.name, func(b *testing.B) {
			s := newSettled(b, 100, 0, withoutOptions, impl.want) // Keep creates nothing
			s.timePasses(b, func(owner client.Object) error {
				_, err := s.set.Sync(b.Context(), owner, impl.want(owner)...)
				return err
			})
		})
	}
}
