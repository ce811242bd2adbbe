package reader

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/claims"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/marks"
	"github.com/kinship/kinship/names"
)

// ListClaimsIn lists the claims that have one of a StatefulSet's names, sorted.
func (s *Scope) ListClaimsIn(ctx context.Context, from client.Reader, set claims.Set, opts ...client.ListOption) (found []kinds.Object, _ error) {
	k := s.Kinds.Find(kinds.Claim)
	objs, err := s.ListIn(ctx, from, k, []string{set.Namespace}, opts...)
	if err != nil {
		return nil, fmt.Errorf("can't list its claims: %w", err)
	}
	for _, obj := range objs {
		if set.Names(obj.GetName()) {
			found = append(found, k.With(obj))
		}
	}
	slices.SortFunc(found, func(a, b kinds.Object) int { return strings.Compare(a.GetName(), b.GetName()) })
	return found, nil
}

// PodOfScaledDown returns the name of the pod that a claim waits for after a scale-down, or "" if live reads show that it may go.
func (s *Scope) PodOfScaledDown(ctx context.Context, o *marks.Owner, claim kinds.Object) (string, error) {
	id := names.ID{Group: kinds.StatefulSet.Group, Kind: kinds.StatefulSet.Kind, Namespace: claim.GetNamespace(), Name: o.SetOf(claim.Object)}
	pod := &metav1.PartialObjectMetadata{}
	pod.SetGroupVersionKind(kinds.Pod.WithVersion("v1"))
	key := client.ObjectKey{Namespace: id.Namespace, Name: claims.Set{Name: id.Name}.PodOf(claim.GetName())}
	if err := s.Live.Get(ctx, key, pod); err == nil {
		return key.Name, nil
	} else if !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("can't tell whether its pod has gone: %w", err)
	}
	// An autoscaler may have scaled the set up again, and the pod may be about to come.
	set, err := s.Kinds.Find(kinds.StatefulSet).Get(ctx, s.Live, id)
	if err == nil && (set == nil || !o.IsChild(set) || claims.Of(set).Uses(claim.GetName())) {
		err = kinds.Stale(id)
	}
	return "", err
}

// CheckSet makes sure that a set from the cache has not been replaced by somebody else's.
func (s *Scope) CheckSet(ctx context.Context, o *marks.Owner, set kinds.Object) error {
	now, err := set.Kind.Get(ctx, s.Live, set.ID())
	if err == nil && (now == nil || now.GetUID() != set.GetUID() || now.GetResourceVersion() != set.GetResourceVersion() && !o.IsChild(now)) {
		return kinds.Stale(set.ID())
	}
	return err
}

// CheckNoClaimGoesWith returns an error if a claim has a ref to a StatefulSet. One that a scale-down left keeps
// the ref that an earlier policy gave it. Claims need not be among the Set's kinds.
func (s *Scope) CheckNoClaimGoesWith(ctx context.Context, set client.Object) error {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kinds.Claim.WithVersion("v1").GroupVersion().WithKind(kinds.Claim.Kind + "List"))
	if err := s.Live.List(ctx, list, client.InNamespace(set.GetNamespace())); err != nil {
		return fmt.Errorf("its claims can't be checked: %w", err)
	}
	for _, claim := range list.Items {
		if marks.HasRefTo(&claim, set) {
			return fmt.Errorf("its claim %s has an ownerRef to it, and would be deleted with it; remove that ref", claim.Name)
		}
	}
	return nil
}
