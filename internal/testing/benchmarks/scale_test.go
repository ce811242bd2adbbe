package benchmarks

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/ownership/hierarchy"
)

func atBothSizes(b *testing.B, n int, run func(b *testing.B, n int)) {
	b.Run("size=1x", func(b *testing.B) { run(b, n) })
	b.Run("size=10x", func(b *testing.B) { run(b, 10*n) })
}

// retained returns the bytes that build leaves on the heap.
func retained(build func()) float64 {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	build()
	runtime.GC()
	runtime.ReadMemStats(&after)
	return float64(after.HeapAlloc) - float64(before.HeapAlloc)
}

// Children and wanted names come in random order. A tenth are to create, and a tenth to delete.
func BenchmarkScaleNewPlan(b *testing.B) {
	marker := hashkey.MustNewMarker("example.com/owner")
	atBothSizes(b, 10_000, func(b *testing.B, n int) {
		random := rand.New(rand.NewPCG(1, 2))
		name := func(i int) types.NamespacedName {
			return types.NamespacedName{Namespace: fmt.Sprintf("team-%04d", i%1000), Name: fmt.Sprintf("config-%06d", i)}
		}
		var have []*metav1.ObjectMeta
		var want []types.NamespacedName
		for _, i := range random.Perm(n) {
			child := &metav1.ObjectMeta{Namespace: name(i).Namespace, Name: name(i).Name}
			if _, err := marker.Stamp(child, checkout); err != nil {
				b.Fatal(err)
			}
			have = append(have, child)
		}
		for _, i := range random.Perm(n) {
			want = append(want, name(i+n/10))
		}
		repeat(func() bool {
			p := hashkey.NewPlan(marker, checkout, want, have)
			return len(p.Create) == n/10 && len(p.Delete) == n/10
		})(b)
	})
}

// Half of the desired finalizers are there, and they come in random order.
func BenchmarkScaleFinalizersMerge(b *testing.B) {
	atBothSizes(b, 10_000, func(b *testing.B, n int) {
		var current, desired []string
		for i, j := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
			current, desired = append(current, fmt.Sprintf("example.com/f%06d", i)), append(desired, fmt.Sprintf("example.com/f%06d", j+n/2))
		}
		repeat(func() bool { merged, _ := finalizers.Merge(current, desired); return len(merged) == n+n/2 })(b)
	})
}

// Each namespace has ten sources: one under a name that all share, five under
// names shared with one other namespace, and four of its own.
func BenchmarkScaleHierarchy(b *testing.B) {
	secret := schema.GroupKind{Kind: "Secret"}
	for _, shape := range []struct {
		name     string
		parentOf func(int) int
	}{{"wide", func(int) int { return 0 }}, {"deep", func(i int) int { return i - 1 }}} {
		b.Run("shape="+shape.name, func(b *testing.B) {
			atBothSizes(b, 10_000, func(b *testing.B, n int) {
				var namespaces []string
				var sources []*metav1.ObjectMeta
				for i := range n {
					namespaces = append(namespaces, fmt.Sprintf("team-%06d", i))
					for j := range 10 {
						name := fmt.Sprintf("own-%d-%06d", j, i)
						if j == 0 {
							name = "common"
						} else if j <= 5 {
							name = fmt.Sprintf("pair-%d-%06d", j, i%(n/2))
						}
						sources = append(sources, &metav1.ObjectMeta{Namespace: namespaces[i], Name: name})
					}
				}
				var f *hierarchy.Forest
				build := func() bool {
					f = hierarchy.New()
					f.SetMode(secret, hierarchy.Remove)
					for i := 1; i < n; i++ {
						if f.SetParent(namespaces[i], namespaces[shape.parentOf(i)]) != nil {
							return false
						}
					}
					for _, s := range sources {
						f.SetSource(secret, s)
					}
					return true
				}
				conflicts := func(err error, atLeast int) bool {
					var c *hierarchy.ConflictError
					return errors.As(err, &c) && len(c.Conflicts) >= atLeast
				}

				size := retained(func() { build() })
				b.Run("op=Build", func(b *testing.B) {
					repeat(build)(b)
					b.ReportMetric(size/float64(len(sources)), "B/source")
				})
				modes := map[schema.GroupKind]hierarchy.Mode{secret: hierarchy.Propagate}
				b.Run("op=CheckModes", repeat(func() bool { return conflicts(f.CheckModes(modes), n-1) }))
				f.SetMode(secret, hierarchy.Propagate)
				f.SetSource(secret, &metav1.ObjectMeta{Namespace: "above", Name: "common"})
				b.Run("op=CheckParent", repeat(func() bool { return conflicts(f.CheckParent(namespaces[0], "above"), n) }))
				clash := &metav1.ObjectMeta{Namespace: namespaces[0], Name: sources[len(sources)-1].Name}
				b.Run("op=CheckSource", repeat(func() bool { return conflicts(f.CheckSource(secret, clash), 1) }))
			})
		})
	}
}
