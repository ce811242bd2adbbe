package recipes

import (
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// These are for the informer. A Resolver also needs what its Getter reads.
// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=list;watch

type (
	hpa       = autoscalingv2.HorizontalPodAutoscaler
	hpaPolicy = ownership.Policy[*hpa]
)

var hpaKind = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}

func policyOf(h *hpa) (hpaPolicy, error) {
	ref := h.Spec.ScaleTargetRef
	target, err := ownership.ParseTarget(h.Namespace, ref.APIVersion, ref.Kind, ref.Name)
	return hpaPolicy{ID: names.IDOf(hpaKind, h), Target: target, Created: h.CreationTimestamp.Time, Value: h}, err
}

// indexHandler keeps index up to date from an informer of HorizontalPodAutoscalers.
func indexHandler(index *ownership.Index[*hpa]) toolscache.ResourceEventHandler {
	set := func(obj any) {
		p, _ := policyOf(obj.(*hpa)) // a policy with a bad targetRef applies to nothing
		index.Set(p)
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc:    set,
		UpdateFunc: func(_, obj any) { set(obj) },
		DeleteFunc: func(obj any) {
			if name, err := toolscache.DeletionHandlingObjectToName(obj); err == nil {
				index.Delete(names.ID{Group: hpaKind.Group, Kind: hpaKind.Kind, Namespace: name.Namespace, Name: name.Name})
			}
		},
	}
}

func refuseSecondAutoscaler(index *ownership.Index[*hpa], h *hpa) error {
	p, err := policyOf(h)
	if err != nil {
		return err
	}
	existing := index.Targeting(p.Target)
	if len(existing) == 0 || slices.ContainsFunc(existing, func(e hpaPolicy) bool { return e.ID == p.ID }) {
		return nil // the first on its target, or an update that keeps its target
	}
	return fmt.Errorf("%s already scales %s", existing[0].ID, p.Target)
}

func resolverLikeVPA(g ownership.Getter, scalable ...schema.GroupKind) *ownership.Resolver {
	known := append([]schema.GroupKind{
		{Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "ReplicaSet"}, {Group: "apps", Kind: "StatefulSet"},
		{Group: "apps", Kind: "DaemonSet"}, {Group: "batch", Kind: "Job"}, {Group: "batch", Kind: "CronJob"},
		{Kind: "ReplicationController"},
	}, scalable...)
	unknown := func(kind schema.GroupKind) bool { return !slices.Contains(known, kind) }
	return ownership.NewResolver(g, ownership.StopBefore(unknown))
}
