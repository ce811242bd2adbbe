package children

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/guard"
	"github.com/kinship/kinship/children/internal/judge"
	"github.com/kinship/kinship/children/internal/kinds"
	"github.com/kinship/kinship/children/internal/reader"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// pass is one call of Sync. Its steps have a file each: read, put, undo, prune and release.
type pass struct {
	set    *Set
	scope  *reader.Scope
	reader reader.Reader
	judge  *judge.Judge
	guard  *guard.Guard

	out    outcomes
	checks reader.Checks // what is known about the Apply children
	warned sets.Set[names.ID]

	wanted   sets.Set[names.ID]
	occupied sets.Set[names.ID] // the containers that hold a child that stays

	// What pruning waits for.
	blocksAll bool               // an awaited child is not ready, or a child with DeleteFirst may be out of sight
	blockers  map[place]*outcome // a wanted child that is not as it should be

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
		set: s, scope: s.scope, reader: s.scope.ByLabel(), judge: &judge.Judge{Owner: marks, Asks: s.deleteData != nil, Containers: sets.New[names.ID]()},
		checks: reader.Checks{}, warned: sets.New[names.ID](), occupied: sets.New[names.ID](), blockers: map[place]*outcome{},
	}
	if w := s.watcher.Load(); w != nil {
		p.reader = w
	}
	p.guard = guard.New(s.owners, s.ownerKind, marks, s.scope.Finalizer, p.reader.History(owner.GetUID()))
	return p, nil
}

// fail records why a child is not as it should be, unless err is nil.
func (p *pass) fail(k *kinds.Kind, id names.ID, err error) {
	if err == nil || errors.Is(err, p.guard.Stale()) {
		p.failOwner(err)
		return
	}
	child := p.out.of(id)
	child.state, child.err = failed, err
	switch {
	case errors.As(err, new(*ownership.ControlledError)):
		child.err = fmt.Errorf("%w; use another name, or have that ownerRef removed", err)
		fallthrough
	case errors.As(err, new(*hashkey.ConflictError)):
		child.state = conflict
		p.warn(k, id, "Conflict", child.err.Error())
	case !apierrors.IsConflict(err): // the retry mends a stale read
		p.warn(k, id, "Failed", err.Error())
	}
}

// failOwner records an error that is about no single child, unless it is nil.
func (p *pass) failOwner(err error) {
	if err != nil && !slices.ContainsFunc(p.out.ownerErrs, func(earlier error) bool { return errors.Is(earlier, err) }) {
		p.out.ownerErrs = append(p.out.ownerErrs, err)
	}
}

func (p *pass) warn(k *kinds.Kind, id names.ID, reason, why string) {
	if p.set.events == nil || p.warned.Has(id) {
		return
	}
	p.warned.Insert(id)
	const maxNote = 1024 // the server refuses more
	note := id.String() + ": " + why
	note = strings.ToValidUTF8(note[:min(len(note), maxNote)], "")
	// The recorder merges Events that differ only in their note.
	related := &corev1.ObjectReference{APIVersion: k.GroupVersion().String(), Kind: k.Kind, Namespace: id.Namespace, Name: id.Name}
	p.set.events.Eventf(p.judge.Object, related, corev1.EventTypeWarning, reason, "Sync", "%s", note)
}

// makeWitness gives the owner the finalizer and a witness. A failure is reported, and holds back no child's content.
func (p *pass) makeWitness(ctx context.Context) {
	if !p.triedWitness && p.scope.HasFinalizer() {
		p.triedWitness = true
		p.failOwner(p.guard.MakeWitness(ctx))
	}
}
