package benchmarks

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	admission "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource/vpa"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	fetcher "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/target/controller_fetcher"
	vpa "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/utils/vpa"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// objectMeta returns metadata that shares no string with its owner, as after decoding.
func objectMeta(namespace, name string, owner metav1.Object, ownerKind string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: strings.Clone(namespace), Name: strings.Clone(name), UID: uuid.NewUUID(), ResourceVersion: "1"}
	if owner != nil {
		ref := metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(strings.Clone(ownerKind)))
		ref.Name, ref.UID = strings.Clone(ref.Name), clone(ref.UID)
		meta.OwnerReferences = []metav1.OwnerReference{*ref}
	}
	return meta
}

func clone[S ~string](s S) S { return S(strings.Clone(string(s))) }

// workloads is Deployments and ReplicaSets in informer stores filled by hand, 100 to a namespace.
type workloads struct {
	replicaSets []*appsv1.ReplicaSet
	targets     []names.ID
	vpa         fetcher.ControllerFetcher
	listers     *ownership.Resolver
	stores      *ownership.Resolver
}

func newWorkloads(b *testing.B, n int) *workloads {
	// VPA wants a client, but never calls it for built-in kinds.
	server := httptest.NewServer(http.NotFoundHandler())
	b.Cleanup(server.Close)
	config := &rest.Config{Host: server.URL}
	client := kubernetes.NewForConfigOrDie(config)
	factory := informers.NewSharedInformerFactory(client, 0)
	apps := factory.Apps().V1()
	replicaSets, deployments := apps.ReplicaSets().Informer().GetStore(), apps.Deployments().Informer().GetStore()
	resolver := func(replicaSets, deployments ownership.Getter) *ownership.Resolver {
		return ownership.NewResolver(ownership.ByKind(map[schema.GroupKind]ownership.Getter{
			{Group: "apps", Kind: "ReplicaSet"}: replicaSets, {Group: "apps", Kind: "Deployment"}: deployments,
		}))
	}
	w := &workloads{
		vpa:     fetcher.NewControllerFetcher(config, client, factory, time.Hour, time.Hour, 1, b.Context().Done()),
		listers: resolver(ownership.FromLister(apps.ReplicaSets().Lister().ReplicaSets), ownership.FromLister(apps.Deployments().Lister().Deployments)),
		stores:  resolver(ownership.FromStore(replicaSets), ownership.FromStore(deployments)),
	}
	for i := range n {
		d := &appsv1.Deployment{ObjectMeta: objectMeta(fmt.Sprintf("team-%04d", i/100), fmt.Sprintf("checkout-%06d", i), nil, "")}
		rs := &appsv1.ReplicaSet{ObjectMeta: objectMeta(d.Namespace, d.Name+"-74c46db67f", d, "Deployment")}
		if deployments.Add(d) != nil || replicaSets.Add(rs) != nil {
			b.Fatal("can't fill the stores")
		}
		w.replicaSets = append(w.replicaSets, rs)
		w.targets = append(w.targets, names.ID{Group: "apps", Kind: "Deployment", Namespace: clone(d.Namespace), Name: clone(d.Name)})
	}
	return w
}

var podLabels = labels.Set{"app": "checkout"}

func podOf(rs *appsv1.ReplicaSet, i int) metav1.ObjectMeta {
	meta := objectMeta(rs.Namespace, fmt.Sprintf("%s-%05d", rs.Name, i), rs, "ReplicaSet")
	meta.Labels = podLabels
	return meta
}

// index has one policy, with a selector, for each Deployment.
func (w *workloads) index() *ownership.Index[int] {
	index := ownership.NewIndex[int](w.stores)
	for i, target := range w.targets {
		id := names.ID{Kind: "Policy", Namespace: target.Namespace, Name: target.Name}
		index.Set(ownership.Policy[int]{ID: id, Target: target, Selector: podLabels.AsSelector(), Value: i})
	}
	return index
}

func BenchmarkPeerMatches(b *testing.B) {
	w, ctx := newWorkloads(b, 100), b.Context()
	pod, target := &corev1.Pod{ObjectMeta: podOf(w.replicaSets[50], 0)}, w.targets[50]
	key := &fetcher.ControllerKeyWithAPIVersion{
		ControllerKey: fetcher.ControllerKey{Namespace: pod.Namespace, Kind: "ReplicaSet", Name: pod.OwnerReferences[0].Name}, ApiVersion: "apps/v1",
	}
	for _, from := range []struct {
		name string
		r    *ownership.Resolver
	}{{"stores", w.stores}, {"listers", w.listers}} {
		b.Run("from="+from.name, func(b *testing.B) {
			beside(b,
				func() bool {
					top, err := w.vpa.FindTopMostWellKnownOrScalable(ctx, key)
					return err == nil && top.Name == target.Name
				},
				func() bool { matches, _ := from.r.Matches(ctx, pod, target); return matches },
			)
		})
	}
}

func vpaOn(target names.ID, name string) *vpav1.VerticalPodAutoscaler {
	return &vpav1.VerticalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: target.Namespace, Name: name},
		Spec:       vpav1.VerticalPodAutoscalerSpec{TargetRef: &autoscalingv1.CrossVersionObjectReference{Kind: target.Kind, Name: target.Name}},
	}
}

// parsedSelector gives VPA a selector that is already parsed, as an Index has.
type parsedSelector struct{ selector labels.Selector }

func (p parsedSelector) Fetch(context.Context, *vpav1.VerticalPodAutoscaler) (labels.Selector, error) {
	return p.selector, nil
}

// admissionMatcher returns the matcher of VPA's admission controller, which indexes VPAs by target.
func (w *workloads) admissionMatcher(b *testing.B, all []*vpav1.VerticalPodAutoscaler) admission.Matcher {
	indexer := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{vpa.TargetRefIndex: vpa.TargetRefIndexFunc})
	for _, v := range all {
		if err := indexer.Add(v); err != nil {
			b.Fatal(err)
		}
	}
	return admission.NewMatcher(indexer, parsedSelector{podLabels.AsSelector()}, w.vpa)
}

// Each Deployment has one policy. VPA's admission controller finds it in an index, and its updater by a scan.
func BenchmarkPeerIndexMatch(b *testing.B) {
	for _, n := range []int{10, 10_000, 100_000} {
		b.Run(fmt.Sprint("policies=", n), func(b *testing.B) {
			w, ctx := newWorkloads(b, n), b.Context()
			pod, index := &corev1.Pod{ObjectMeta: podOf(w.replicaSets[n/2], 0)}, w.index()
			var all []*vpav1.VerticalPodAutoscaler
			var scanned []*vpa.VpaWithSelector
			for i, target := range w.targets {
				all = append(all, vpaOn(target, target.Name))
				scanned = append(scanned, &vpa.VpaWithSelector{Selector: podLabels.AsSelector(), Vpa: all[i]})
			}
			matcher := w.admissionMatcher(b, all)
			match := func() bool { m, _ := index.Match(ctx, pod); return m.Winner != nil && m.Winner.Value == n/2 }
			b.Run("vpa=admission", func(b *testing.B) {
				beside(b, func() bool { return matcher.GetMatchingVPA(ctx, pod) == all[n/2] }, match)
			})
			b.Run("vpa=updater", func(b *testing.B) {
				beside(b, func() bool { return vpa.GetControllingVPAForPod(ctx, pod, scanned, w.vpa) == scanned[n/2] }, match)
			})
		})
	}
}

// All policies are on one Deployment. VPA returns only the winner, and Match also ranks and copies the losers.
func BenchmarkScaleOneTarget(b *testing.B) {
	atBothSizes(b, 500, func(b *testing.B, n int) {
		w, ctx := newWorkloads(b, 1), b.Context()
		pod, target := &corev1.Pod{ObjectMeta: podOf(w.replicaSets[0], 0)}, w.targets[0]
		var all []*vpav1.VerticalPodAutoscaler
		var policies []ownership.Policy[int]
		for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
			id := names.ID{Kind: "Policy", Namespace: target.Namespace, Name: fmt.Sprintf("policy-%06d", i)}
			all = append(all, vpaOn(target, id.Name))
			policies = append(policies, ownership.Policy[int]{ID: id, Target: target, Selector: podLabels.AsSelector(), Value: i})
		}
		var index *ownership.Index[int]
		build := func() bool {
			index = ownership.NewIndex[int](w.stores)
			for _, p := range policies {
				index.Set(p)
			}
			return true
		}
		b.Run("op=Set", repeat(build))
		b.Run("op=Match", func(b *testing.B) {
			build()
			matcher := w.admissionMatcher(b, all)
			beside(b,
				func() bool { v := matcher.GetMatchingVPA(ctx, pod); return v != nil && v.Name == "policy-000000" },
				func() bool { m, _ := index.Match(ctx, pod); return len(m.Losers) == n-1 && m.Winner.Value == 0 },
			)
		})
	})
}

// One operation matches every pod, in list order. Each Deployment has ten pods and one policy.
func BenchmarkScaleMatch(b *testing.B) {
	atBothSizes(b, 150_000, func(b *testing.B, n int) {
		w := newWorkloads(b, n/10)
		pods := make([]*metav1.ObjectMeta, n)
		for i := range pods {
			pod := podOf(w.replicaSets[i/10], i%10)
			pods[i] = &pod
		}
		var index *ownership.Index[int]
		size := retained(func() { index = w.index() })
		for _, goroutines := range []int{1, 2} {
			b.Run(fmt.Sprint("goroutines=", goroutines), func(b *testing.B) {
				repeat(func() bool {
					var wg sync.WaitGroup
					var matched atomic.Int64
					for share := range slices.Chunk(pods, n/goroutines) {
						wg.Go(func() {
							count := 0
							for _, pod := range share {
								if m, _ := index.Match(b.Context(), pod); m.Winner != nil {
									count++
								}
							}
							matched.Add(int64(count))
						})
					}
					wg.Wait()
					return matched.Load() == int64(n)
				})(b)
				b.ReportMetric(size, "index-B")
			})
		}
	})
}
