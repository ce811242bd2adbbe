package inspect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// targetRef has the fields of the autoscalers' references and of the Gateway API's.
type targetRef struct {
	APIVersion, Kind, Namespace, Name, SectionName string
	Group                                          *string
}

// target is an object, or in the Gateway API one named section of it, such as a listener.
type target struct {
	id      names.ID
	section string
}

func (o *object) isPolicy() bool {
	// Kuma's targetRef names a part of a mesh, not an object.
	return cmp.Or(o.spec.TargetRef, o.spec.ScaleTargetRef, o.spec.TargetRefs) != nil && o.id.Group != "kuma.io"
}

// targetsOf returns a policy's valid targets, and an error for each other one.
func targetsOf(o *object) (targets []target, errs []error) {
	var refs []json.RawMessage
	if list := o.spec.TargetRefs; list != nil && json.Unmarshal(*list, &refs) != nil {
		errs = append(errs, errors.New("targetRefs is not a list"))
	}
	if single := cmp.Or(o.spec.TargetRef, o.spec.ScaleTargetRef); single != nil {
		refs = append(refs, *single)
	}
	for _, ref := range refs {
		if t, err := parseTarget(o.id, ref); err != nil {
			errs = append(errs, err)
		} else {
			targets = append(targets, t)
		}
	}
	return targets, errs
}

func parseTarget(policy names.ID, text json.RawMessage) (target, error) {
	var ref targetRef
	if err := json.Unmarshal(text, &ref); err != nil {
		return target{}, fmt.Errorf("targetRef: %w", err)
	}
	if ref.Kind == "" && policy.Group == "keda.sh" {
		ref.Kind = "Deployment" // KEDA's default
	}
	switch {
	case ref.APIVersion != "":
	case ref.Group != nil:
		ref.APIVersion = *ref.Group + "/v1" // ParseTarget ignores the version
	case ref.Kind == "Service":
		ref.APIVersion = "v1" // Istio's policies may leave out the core group
	}
	id, err := ownership.ParseTarget(cmp.Or(ref.Namespace, policy.Namespace), ref.APIVersion, ref.Kind, ref.Name)
	if err == nil && policy.GroupKind() == hpaKind {
		err = checkScaleTarget(ref, id)
	}
	return target{id, ref.SectionName}, err
}

// checkScaleTarget refuses what ParseTarget forgives and the HPA controller does not.
// That controller looks up the group and the kind as they are written, and ignores the version.
func checkScaleTarget(ref targetRef, id names.ID) error {
	const nothing = "the HPA controller scales nothing"
	written, err := schema.ParseGroupVersion(ref.APIVersion)
	switch {
	case err != nil, written.Group != id.Group:
		return fmt.Errorf("%s if the apiVersion is %q; write %q", nothing, ref.APIVersion, schema.GroupVersion{Group: id.Group, Version: "v1"})
	case ref.Kind != id.Kind && ref.Kind != strings.ToLower(id.Kind):
		return fmt.Errorf("%s if the kind is %q; write %q", nothing, ref.Kind, id.Kind)
	case isWorkload(id.GroupKind()) && slices.Contains([]string{"DaemonSet", "Job", "CronJob"}, id.Kind):
		return fmt.Errorf("%s, since a %s has no scale subresource", nothing, id.Kind)
	}
	return nil
}
