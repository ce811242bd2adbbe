package children

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/fields"
	"github.com/kinship/kinship/children/internal/reader"
	"github.com/kinship/kinship/children/internal/writer"
)

// apply writes an Apply child, and returns the child as it then is.
func (p *pass) apply(ctx context.Context, w *wanted, have client.Object) (_ client.Object, err error) {
	last := p.checks[w.id]
	if have != nil && w.Former == nil && last.Revision == w.revisionOf(have) {
		return have, nil
	}
	config, err := w.body.Mark(p.judge.Owner, w.Marking, have)
	if err != nil {
		return nil, err
	}
	isAsApplied := func(have client.Object) bool {
		drift := config.DriftOf(have)
		return drift == fields.Drift{} || drift == last.Rewritten || drift == last.RewrittenIfStripped
	}
	before := have
	if have != nil {
		if have, err = p.clearTheWay(ctx, w, have, config, isAsApplied); err != nil {
			return nil, err
		}
		if p.isPreview(w, have) || isAsApplied(have) {
			last.Revision = w.revisionOf(have)
			p.checks[w.id] = last
			return have, nil
		}
	}
	if have != nil && w.createOnly != nil {
		if have, err = p.writer.ReadWhole(ctx, w.kind.With(have)); err != nil {
			return nil, err
		}
	}
	now, err := config.For(have)
	if err = cmp.Or(err, p.allowEdit(ctx, w, have)); err == nil {
		err = p.writer.Apply(ctx, now)
	}
	switch {
	case have != nil && apierrors.IsInvalid(err):
		return nil, p.replace(ctx, w, have, config, err)
	case apierrors.IsInternalError(err), apierrors.IsBadRequest(err):
		return nil, cmp.Or(config.RepeatedVariable(), err)
	case err != nil:
		return nil, err
	}
	p.checks[w.id] = reader.CheckReply(w.revisionOf(now), w.kind.With(now), config)
	if writer.Log(ctx, w.id, have, now); have != nil {
		p.warnOfReverts(ctx, w, config, before, now)
	}
	return now, nil
}

// warnOfReverts makes a fight over a field visible.
func (p *pass) warnOfReverts(ctx context.Context, w *wanted, config fields.Marked, before, after client.Object) {
	paths, managers := config.Reverted(before, after)
	if isTakeover := w.Former != nil || managers != nil && sets.New(w.takeFields...).HasAll(managers...); len(paths) > 0 && !isTakeover {
		p.warn(ctx, p.out.Of(w.kind, w.id), "Reverted", fmt.Sprintf("undid a change by %s to %s", cmp.Or(explain.List(managers), "another writer"), explain.List(paths)))
	}
}

func (w *wanted) revisionOf(have client.Object) reader.Revision {
	return reader.Revision{ResourceVersion: have.GetResourceVersion(), Config: w.body.Sum, Marking: w.Marking}
}
