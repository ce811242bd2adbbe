package benchmarks

import (
	"context"
	"fmt"
	goruntime "runtime"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kinship/kinship/children"
)

const ownerLabel = "app"

// mutable is a child as CreateOrUpdate and children.Update both take it.
type mutable struct {
	obj    client.Object
	mutate func() error
}

// A workload is a ConfigMap, a Service and a StatefulSet.
func workload(owner client.Object) []mutable {
	named := metav1.ObjectMeta{Namespace: owner.GetNamespace(), Name: owner.GetName()}
	selector := map[string]string{ownerLabel: owner.GetName()}
	service, pods := &corev1.Service{ObjectMeta: named}, &appsv1.StatefulSet{ObjectMeta: named}
	return []mutable{
		configMap(owner, owner.GetName()),
		{service, func() error {
			metav1.SetMetaDataLabel(&service.ObjectMeta, ownerLabel, owner.GetName())
			service.Spec.Selector, service.Spec.Ports = selector, []corev1.ServicePort{{Port: 6379, Protocol: corev1.ProtocolTCP}}
			return nil
		}},
		{pods, func() error {
			metav1.SetMetaDataLabel(&pods.ObjectMeta, ownerLabel, owner.GetName())
			pods.Spec.Selector, pods.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: selector}, selector
			pods.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: "registry.example/cache:1", Args: []string{"--fast"}}}
			return nil
		}},
	}
}

func configMap(owner client.Object, name string) mutable {
	obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: owner.GetNamespace(), Name: name}}
	return mutable{obj, func() error {
		metav1.SetMetaDataLabel(&obj.ObjectMeta, ownerLabel, owner.GetName())
		obj.Data = map[string]string{"cache.conf": "maxmemory 256mb"}
		return nil
	}}
}

func updated(all ...mutable) (want []children.Child) {
	for _, m := range all {
		want = append(want, children.Update(m.obj, m.mutate))
	}
	return want
}

func appliedWorkload(owner client.Object) []children.Child {
	return []children.Child{appliedConfigMap(owner, owner.GetName()), children.Apply(serviceConfig(owner)), children.Apply(statefulSetConfig(owner))}
}

func appliedConfigMap(owner client.Object, name string) children.Child {
	return children.Apply(configMapConfig(owner, name))
}

func configMapConfig(owner client.Object, name string) *corev1ac.ConfigMapApplyConfiguration {
	return corev1ac.ConfigMap(name, owner.GetNamespace()).
		WithLabels(map[string]string{ownerLabel: owner.GetName()}).WithData(map[string]string{"cache.conf": "maxmemory 256mb"})
}

func serviceConfig(owner client.Object) *corev1ac.ServiceApplyConfiguration {
	selector := map[string]string{ownerLabel: owner.GetName()}
	return corev1ac.Service(owner.GetName(), owner.GetNamespace()).WithLabels(selector).WithSpec(corev1ac.ServiceSpec().
		WithSelector(selector).WithPorts(corev1ac.ServicePort().WithPort(6379).WithProtocol(corev1.ProtocolTCP)))
}

func statefulSetConfig(owner client.Object) *appsv1ac.StatefulSetApplyConfiguration {
	selector := map[string]string{ownerLabel: owner.GetName()}
	container := corev1ac.Container().WithName("main").WithImage("registry.example/cache:1").WithArgs("--fast")
	return appsv1ac.StatefulSet(owner.GetName(), owner.GetNamespace()).WithLabels(selector).WithSpec(appsv1ac.StatefulSetSpec().
		WithSelector(metav1ac.LabelSelector().WithMatchLabels(selector)).
		WithTemplate(corev1ac.PodTemplateSpec().WithLabels(selector).WithSpec(corev1ac.PodSpec().WithContainers(container))))
}

// byHand is the usual reconciler without kinship.
func byHand(ctx context.Context, c client.Client, owner client.Object) error {
	wanted := map[types.UID]bool{}
	for _, m := range workload(owner) {
		_, err := controllerutil.CreateOrUpdate(ctx, c, m.obj, func() error {
			if err := m.mutate(); err != nil {
				return err
			}
			return controllerutil.SetControllerReference(owner, m.obj, c.Scheme())
		})
		if err != nil {
			return err
		}
		wanted[m.obj.GetUID()] = true
	}
	for _, list := range []client.ObjectList{&corev1.ConfigMapList{}, &corev1.ServiceList{}, &appsv1.StatefulSetList{}} {
		if err := c.List(ctx, list, client.InNamespace(owner.GetNamespace()), client.MatchingLabels{ownerLabel: owner.GetName()}); err != nil {
			return err
		}
		err := meta.EachListItem(list, func(item runtime.Object) error {
			if obj := item.(client.Object); !wanted[obj.GetUID()] {
				return c.Delete(ctx, obj)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// timePasses times the owners' passes in turn. It reports their first ones apart,
// since only those compare each Apply child with its configuration.
func (s *settled) timePasses(b *testing.B, pass func(owner client.Object) error) {
	// No controller runs here, so a pass starts the informers. Leave that to an owner that has no children.
	stranger := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "stranger", UID: "stranger", ResourceVersion: "1"}}
	_, err := s.set.Sync(b.Context(), stranger)
	check(b, err)

	var before, after goruntime.MemStats
	goruntime.GC() // so that the first passes don't pay for the setup's garbage
	goruntime.ReadMemStats(&before)
	start := time.Now()
	for _, owner := range s.owners {
		check(b, pass(owner))
	}
	first := time.Since(start)
	goruntime.ReadMemStats(&after)
	for i := 0; b.Loop(); i++ {
		if err := pass(s.owners[i%len(s.owners)]); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(first.Seconds()/float64(len(s.owners)), "sec/first-pass")
	b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(len(s.owners)), "B/first-pass")
}

// BenchmarkChildrenIdle times the idle passes of 100 owners, among others in the same namespace.
func BenchmarkChildrenIdle(b *testing.B) {
	updatedWorkload := func(owner client.Object) []children.Child { return updated(workload(owner)...) }
	for _, owners := range []int{100, 10_000} {
		for _, impl := range []struct {
			name string
			want func(client.Object) []children.Child
		}{{"byhand", updatedWorkload}, {"Update", updatedWorkload}, {"Apply", appliedWorkload}} {
			b.Run(fmt.Sprintf("owners=%d/impl=%s", owners, impl.name), func(b *testing.B) {
				s := newSettled(b, 100, owners-100, impl.want)
				s.timePasses(b, func(owner client.Object) error {
					if impl.name == "byhand" {
						return byHand(b.Context(), s.client, owner)
					}
					_, err := s.set.Sync(b.Context(), owner, impl.want(owner)...)
					return err
				})
			})
		}
	}
}

// BenchmarkChildrenGrowth times an idle pass of one owner with many ConfigMaps.
func BenchmarkChildrenGrowth(b *testing.B) {
	for _, style := range []struct {
		name  string
		child func(client.Object, string) children.Child
	}{
		{"Update", func(owner client.Object, name string) children.Child { return updated(configMap(owner, name))[0] }},
		{"Apply", appliedConfigMap},
	} {
		for _, size := range []int{1_000, 10_000} {
			b.Run(fmt.Sprintf("%s/size=%d", style.name, size), func(b *testing.B) {
				want := func(owner client.Object) (want []children.Child) {
					for i := range size {
						want = append(want, style.child(owner, fmt.Sprint("child-", i)))
					}
					return want
				}
				s := newSettled(b, 1, 0, want)
				s.timePasses(b, func(owner client.Object) error {
					_, err := s.set.Sync(b.Context(), owner, want(owner)...)
					return err
				})
			})
		}
	}
}
