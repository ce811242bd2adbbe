package ownership

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// workload is a built-in kind that controls pods.
type workload struct {
	schema.GroupVersionKind
	inExtensions bool // it was once served in the extensions group too
}

// extensions is a group that Kubernetes no longer serves.
const extensions = "extensions"

var workloads = []workload{
	{schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}, true},
	{schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "ReplicaSet"}, true},
	{schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "DaemonSet"}, true},
	{schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "StatefulSet"}, false},
	{schema.GroupVersionKind{Group: "batch", Version: "v1", Kind: "Job"}, true},
	{schema.GroupVersionKind{Group: "batch", Version: "v1", Kind: "CronJob"}, false},
	{schema.GroupVersionKind{Version: "v1", Kind: "ReplicationController"}, false},
}

// workloadNamed finds a workload by its kind, in any case.
func workloadNamed(kind string) (workload, bool) {
	for _, w := range workloads {
		if strings.EqualFold(w.Kind, kind) {
			return w, true
		}
	}
	return workload{}, false
}

// workloadMeantBy is like workloadNamed, and also accepts the plural.
func workloadMeantBy(kind string) (workload, bool) {
	return workloadNamed(strings.TrimSuffix(strings.TrimSuffix(kind, "s"), "S"))
}

// everServedIn reports whether any version of Kubernetes served w in group.
func (w workload) everServedIn(group string) bool {
	if group == extensions {
		return w.inExtensions
	}
	return group == w.Group
}

// mayHaveNamesakeIn reports whether group could have a custom kind named like w,
// as apps.kruise.io has a StatefulSet. A custom resource's group has a dot.
func (w workload) mayHaveNamesakeIn(group string) bool {
	return strings.Contains(group, ".") && group != w.Group+".k8s.io"
}

// currentKind returns the kind as it is served today, if it is a workload in
// the extensions group or in lower case. Old objects still have such refs.
func currentKind(kind schema.GroupVersionKind) schema.GroupVersionKind {
	if kind.Group == extensions || startsLower(kind.Kind) {
		if w, ok := workloadNamed(kind.Kind); ok && w.everServedIn(kind.Group) {
			return w.GroupVersionKind
		}
	}
	return kind
}

// sameKind reports whether a and b spell one kind. Like the garbage collector's
// RESTMapper, it accepts a kind as declared or all in lower case.
func sameKind(a, b string) bool { return a == b || isLowerCaseOf(a, b) || isLowerCaseOf(b, a) }

func isLowerCaseOf(lower, kind string) bool {
	return startsLower(lower) && strings.EqualFold(lower, kind) && lower == strings.ToLower(lower)
}

func startsLower(kind string) bool { return kind != "" && kind[0] >= 'a' }

// checkOwnerKind refuses a kind that the API server does not accept in a ref,
// or that the garbage collector can't look up and so never acts on.
func checkOwnerKind(kind schema.GroupVersionKind) error {
	switch {
	case kind.Kind == "" || kind.Version == "":
		return invalid("the owner needs a kind and a version; a typed object's own TypeMeta is empty")
	case strings.Contains(kind.Group, "/") || strings.Contains(kind.Version, "/"):
		return invalid("group %q and version %q must not hold a slash", kind.Group, kind.Version)
	case kind.Group == "" && kind.Kind == "Event":
		return invalid("the server takes no core Event as an owner")
	}
	if w, ok := workloadMeantBy(kind.Kind); ok && !w.mayHaveNamesakeIn(kind.Group) {
		if kind.GroupVersion() != w.GroupVersion() || !sameKind(kind.Kind, w.Kind) {
			return invalid("the garbage collector ignores a ref to kind %q in %q; use %q in %q", kind.Kind, kind.GroupVersion(), w.Kind, w.GroupVersion())
		}
	}
	if kind.Group == extensions {
		return invalid("the garbage collector ignores a ref to the retired group %q", extensions)
	}
	return nil
}
