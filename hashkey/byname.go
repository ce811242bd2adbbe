package hashkey

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kinship/kinship/internal/objmeta"
)

func nameOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// byName indexes objs, skipping nil objects. Of several objects with one name
// it keeps the last, which is the latest read.
func byName[T metav1.Object](objs []T) map[types.NamespacedName]T {
	index := make(map[types.NamespacedName]T, len(objs))
	for _, obj := range objs {
		if !objmeta.IsNil(obj) {
			index[nameOf(obj)] = obj
		}
	}
	return index
}

// sortedNames returns each name in want or have once, sorted by namespace and name.
func sortedNames[T metav1.Object](want []types.NamespacedName, have map[types.NamespacedName]T) []types.NamespacedName {
	all := append(make([]types.NamespacedName, 0, len(want)+len(have)), want...)
	all = slices.AppendSeq(all, maps.Keys(have))
	slices.SortFunc(all, func(a, b types.NamespacedName) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	return slices.Compact(all)
}
