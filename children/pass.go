package children

import (
	"context"
	"errors"
	"slices"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/children/internal/guard"
	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/outcome"
	"github.com/kinship/kinship/children/internal/reader"
	"github.com/kinship/kinship/children/internal/writer"
	"github.com/kinship/kinship/names"
)

// pass is one call of Sync. Its steps have a file each: read, put, undo, prune and release.
type pass struct {
	set     *Set
	scope   *reader.Scope
	reader  reader.Reader
	writer  writer.Writer
	judge   *judge.Judge
	history *reader.History
	guard   *guard.Guard

	out       outcome.List
	checks    reader.Checks // what is known about the Apply children
	ownerErrs []error

	want     []wanted
	wanted   sets.Set[names.ID]        // with the claims that StatefulSets use
	claims   map[names.ID]kinds.Object // the StatefulSets' claims, as the pass has left them
	awaited  []names.ID                // what the owner waits for besides its children: new claims, and former owners
	occupied sets.Set[names.ID]        // data that DeleteData is not asked about: containers that hold a child that stays, and claims that another's set uses

	// What pruning waits for.
	unready  *outcome.Child           // an awaited child that is not ready
	partial  bool                     // a kind could not be listed, and a child with DeleteFirst may be out of sight
	blocker  *outcome.Child           // the first wanted child that is not as it should be
	blockers map[place]*outcome.Child // the first such child for each place

	leavesData   bool // data stays that may depend on a child with CreateFirst
	missedClaim  bool // a claim could not be taken
	expectsRef   bool // a wanted child is to have an ownerRef
	triedWitness bool

	// What a pass takes back if its owner has been deleted meanwhile.
	made          []kinds.Object // the children that it created or joined, and that only the finalizer holds
	born, adopted []kinds.Object // the new and the older children to which it gave a ref
}

// place is a kind in a namespace, or with a nil kind the whole namespace.
type place struct {
	kind      *kinds.Kind
	namespace string
}

func (s *Set) newPass(owner client.Object) (*pass, error) {
	if err := s.checkOwner(owner); err != nil {
		return nil, err
	}
	marks, err := s.scope.For(s.ownerKind.IDOf(owner), owner)
	if err != nil {
		return nil, err
	}
	p := &pass{
		set: s, scope: s.scope, reader: s.scope.ByLabel(), judge: &judge.Judge{Owner: marks, Asks: s.deleteData != nil, Containers: sets.New[names.ID](), ScaledDown: sets.New[names.ID]()},
		writer: writer.Writer{Cluster: s.scope.Cluster, FieldManager: s.scope.FieldManager},
		checks: reader.Checks{}, wanted: sets.New[names.ID](), claims: map[names.ID]kinds.Object{}, occupied: sets.New[names.ID](), blockers: map[place]*outcome.Child{},
	}
	if w := s.watcher.Load(); w != nil {
		p.reader = w
	}
	p.history = p.reader.History(owner.GetUID())
	p.guard = guard.New(s.owners, s.ownerKind, marks, s.scope.Finalizer, p.history)
	return p, nil
}

// fail records why a child is not as it should be, unless err is nil. The error may quote the objects.
func (p *pass) fail(k *kinds.Kind, id names.ID, err error, objs ...client.Object) {
	if err == nil || errors.Is(err, p.guard.Stale()) {
		p.failOwner(err)
	} else {
		p.out.Of(k, id).Fail(explain.Scrub(err, objs...), "child "+id.String()+" of "+p.judge.ID.String())
	}
}

// failOwner records an error that is about no single child, unless it is nil.
func (p *pass) failOwner(err error) {
	if err != nil && !slices.ContainsFunc(p.ownerErrs, func(earlier error) bool { return errors.Is(earlier, err) || errors.Is(err, earlier) }) {
		p.ownerErrs = append(p.ownerErrs, err)
		p.out.Add(p.set.ownerKind, p.judge.ID).Fail(explain.Scrub(err, p.judge.Object), "owner "+p.judge.ID.String())
	}
}

// isCancelled reports whether the pass must end, and records why.
func (p *pass) isCancelled(ctx context.Context) bool {
	p.failOwner(ctx.Err())
	return ctx.Err() != nil
}

// warn logs something that is no Problem, and has an Event recorded for it.
func (p *pass) warn(ctx context.Context, about *outcome.Child, reason, note string) {
	about.Event, about.Note = reason, note
	logr.FromContextOrDiscard(ctx).Info(reason, "object", about.ID.String(), "note", note)
}

// makeWitness gives the owner the finalizer and a witness. A failure is reported, and holds back no child's content.
func (p *pass) makeWitness(ctx context.Context) {
	if !p.triedWitness && p.scope.HasFinalizer() {
		p.triedWitness = true
		p.failOwner(p.guard.MakeWitness(ctx))
	}
}
