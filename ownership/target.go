package ownership

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/internal/quote"
	"github.com/kinship/kinship/internal/syntax"
	"github.com/kinship/kinship/names"
)

// ParseTarget returns the ID of the object that a targetRef names. Pass the
// policy's namespace, which is empty for a cluster-scoped policy, or the
// targetRef's own namespace if it has one.
//
// It accepts surrounding spaces, and an apiVersion that is only a group. For a
// built-in workload it also accepts a missing or retired apiVersion, and a kind
// in any case or in the plural. It returns [ErrInvalid], with the cause, for a
// target that could match nothing, such as a Deployment in "v1".
//
// A custom kind is taken as written, because it may be declared in any case.
// ParseTarget can't know whether it exists; [Resolver.ChainFrom] can.
//
// Fill in your API's defaults first. In KEDA an empty kind means "Deployment". In
// the Gateway API, pass the group as apiVersion, or "v1" for the empty group.
// The Vertical Pod Autoscaler ignores the apiVersion of a kind named like a
// built-in workload, and ParseTarget does not. So before porting code from it,
// run your existing targetRefs through ParseTarget and correct their groups.
func ParseTarget(namespace, apiVersion, kind, name string) (names.ID, error) {
	id := names.ID{Namespace: strings.TrimSpace(namespace), Name: strings.TrimSpace(name)}
	groupKind, err := parseKind(strings.ToLower(strings.TrimSpace(apiVersion)), strings.TrimSpace(kind))
	if err == nil {
		id.Group, id.Kind = groupKind.Group, groupKind.Kind
		err = checkTargetNames(id)
	}
	if err != nil {
		return names.ID{}, fmt.Errorf("ownership: %w", invalid("targetRef {apiVersion: %s, kind: %s, name: %s}: %w",
			quote.String(apiVersion), quote.String(kind), quote.String(name), err))
	}
	return id, nil
}

func parseKind(apiVersion, kind string) (schema.GroupKind, error) {
	var none schema.GroupKind
	if err := syntax.Service.Check(strings.ToLower(kind), syntax.MaxLabel); err != nil {
		return none, fmt.Errorf("kind: %w", err)
	}
	group, err := parseGroup(apiVersion)
	if err != nil {
		return none, fmt.Errorf("apiVersion: %w", err)
	}
	w, isWorkload := workloadMeantBy(kind)
	builtIn, isBuiltIn := builtInKinds(group)
	switch {
	case isWorkload && apiVersion == "", isWorkload && w.everServedIn(group):
		return w.GroupKind(), nil
	case apiVersion == "":
		return none, errors.New("apiVersion is missing, and the kind is no built-in workload")
	case isWorkload && !w.mayHaveNamesakeIn(group):
		return none, fmt.Errorf("a %s has the apiVersion %q", w.Kind, w.GroupVersion())
	case isBuiltIn:
		i := slices.IndexFunc(builtIn, func(k string) bool { return strings.EqualFold(k, kind) })
		if i < 0 {
			return none, errors.New("that apiVersion has no such kind")
		}
		kind = builtIn[i]
	}
	return schema.GroupKind{Group: group, Kind: kind}, nil
}

func parseGroup(apiVersion string) (string, error) {
	group, version, hasSlash := strings.Cut(apiVersion, "/")
	switch {
	case apiVersion == "", !hasSlash && isVersion(group):
		return "", nil
	case isVersion(group):
		return "", errors.New("the group comes first, then the version")
	case hasSlash && version != "":
		if err := syntax.Service.Check(version, syntax.MaxLabel); err != nil {
			return "", fmt.Errorf("after the slash, %w", err)
		}
	}
	if group == "" || group == "core" {
		return "", nil
	}
	// A custom resource's group has a dot.
	if !strings.Contains(group, ".") && !slices.Contains([]string{"apps", "autoscaling", "batch", extensions, "policy"}, group) {
		return "", errors.New(`there is no such group; want group/version, as in "apps/v1" or "example.com/v1"`)
	}
	parts := strings.Split(group, ".")
	startsWithVersion := !hasSlash && isVersion(parts[0]) // a real group may too, but then a version follows it
	if startsWithVersion || isVersion(parts[len(parts)-1]) {
		return "", errors.New("a slash goes between group and version")
	}
	return group, syntax.Subdomain.Check(group, syntax.MaxSubdomain)
}

// isVersion reports whether a string looks like v1 or v2beta1.
var isVersion = regexp.MustCompile(`^v[0-9]+((alpha|beta)[0-9]*)?$`).MatchString

// builtInKinds lists the kinds, other than workloads, of the groups that have workloads.
func builtInKinds(group string) (kinds []string, ok bool) {
	switch group {
	case "":
		return []string{
			"ConfigMap", "Endpoints", "LimitRange", "Namespace", "Node", "PersistentVolume", "PersistentVolumeClaim",
			"Pod", "PodTemplate", "ResourceQuota", "Secret", "Service", "ServiceAccount",
		}, true
	case "apps":
		return []string{"ControllerRevision"}, true
	case "batch", extensions:
		return nil, true
	}
	return nil, false
}

func checkTargetNames(id names.ID) error {
	// Either rule will do: some kinds allow more than a subdomain, and an existing
	// object may be past the limits that names.For sets for new names.
	if err := syntax.Subdomain.Check(id.Name, syntax.MaxSubdomain); err != nil && names.For(id.GroupKind()).Validate(id.Name) != nil {
		return fmt.Errorf("name: %w", err)
	}
	if id.Namespace != "" {
		if err := syntax.DNSLabel.Check(id.Namespace, syntax.MaxLabel); err != nil {
			return fmt.Errorf("namespace %s: %w", quote.String(id.Namespace), err)
		}
	} else if w, ok := workloadNamed(id.Kind); ok && w.Group == id.Group {
		return fmt.Errorf("a %s needs a namespace", id.Kind)
	}
	return nil
}
