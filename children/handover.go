package children

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/fields"
)

// clearTheWay gives a stored Apply child its marks, and Sync's field manager the fields that the apply is to remove.
// An apply can't remove what another manager or nobody has, such as the ref to an earlier owner. It returns the child as it then is.
func (p *pass) clearTheWay(ctx context.Context, w *wanted, have client.Object, config fields.Marked, isAsApplied func(client.Object) bool) (client.Object, error) {
	managers := w.takeFields
	if w.Former != nil {
		managers = slices.Concat(managers, w.Former.Managers)
	}
	if p.isTakenOver(w) || config.MayTakeFrom(have, managers) || config.MayBeInTheWay(have) && !isAsApplied(have) {
		stored, err := p.writer.ReadWhole(ctx, w.kind.With(have))
		if err != nil {
			return nil, err
		}
		now, err := p.handOver(ctx, w, stored, config, managers)
		if now != nil || err != nil {
			return now, err
		}
	}
	return p.remark(ctx, w.kind.With(have), w.Marking)
}

// handOver does the work of clearTheWay with one write, if a dry run shows that the server would then accept the apply.
// It returns nil if there is nothing to hand over.
func (p *pass) handOver(ctx context.Context, w *wanted, stored *unstructured.Unstructured, config fields.Marked, managers []string) (client.Object, error) {
	taken := stored.DeepCopy()
	if err := cmp.Or(p.judge.Remark(taken, w.Put), w.disarm(taken)); err != nil {
		return nil, err
	}
	if len(stored.GetManagedFields()) == 0 && slices.Contains(managers, fields.FirstWriter) {
		// The server names the first writer only at the first apply.
		probe := config.Nothing(stored)
		if err := p.writer.Apply(ctx, probe, client.DryRunAll); err != nil {
			return nil, err
		}
		taken.SetManagedFields(probe.GetManagedFields())
	}
	from, isAny := config.HandOver(taken, managers)
	if err := config.StaysHeadless(taken); err != nil && from == nil {
		return nil, p.replace(ctx, w, stored, config, err)
	} else if err != nil || !isAny && !p.isTakenOver(w) {
		return nil, err
	}
	apply, err := config.For(stored)
	if err != nil {
		return nil, err
	}
	// The result is tried as a patch, which may repeat a list's key or have an unknown field. An apply may not.
	refusal := p.writer.Apply(ctx, apply, client.DryRunAll)
	if apierrors.IsInternalError(refusal) {
		return nil, cmp.Or(config.RepeatedVariable(), refusal)
	}
	result, err := config.Result(taken)
	if err == nil {
		err = p.writer.TryPatch(ctx, stored, result)
	}
	if apierrors.IsInvalid(err) && apierrors.IsInvalid(refusal) && w.replaceable != nil && w.Former == nil {
		return nil, p.replace(ctx, w, stored, config, refusal) // the config needs that whatever becomes of those fields
	}
	if apierrors.IsInvalid(err) && from != nil {
		return nil, fmt.Errorf("with the fields of %s taken over, the server would refuse the change to %s: %w", explain.List(from), explain.List(config.Changes(stored, result)), err)
	} else if err != nil {
		return nil, err
	}
	if w.claims && w.Former != nil {
		if err := p.moveClaims(ctx, w, stored); err != nil {
			return nil, err
		}
	}
	if err := p.writer.SendPatch(ctx, w.kind.With(stored), taken); err != nil {
		return nil, err
	}
	logr.FromContextOrDiscard(ctx).Info("Took over fields", "child", w.id.String(), "managers", from, "fields", config.Changes(stored, result))
	if p.isPreview(w, taken) {
		return result, nil
	}
	return taken, nil
}

// isPreview reports whether a takeover's write was not stored, as with a dry-run client. An apply would then
// still meet the earlier writer's fields, and be refused where a real one is not.
func (p *pass) isPreview(w *wanted, reply client.Object) bool {
	return p.isTakenOver(w) && reply.GetResourceVersion() == w.have.GetResourceVersion()
}
