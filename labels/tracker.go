package labels

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/internal/quote"
	"github.com/kinship/kinship/internal/syntax"
)

// Tracker sets labels and annotations, and lists the keys that it set in one
// annotation, called its record. It later updates and removes those keys and no
// others. Trackers with different record keys can share an object. A Tracker is
// safe for concurrent use.
//
// A record does not name its object, so a copy of it passes for the original.
// Kubernetes copies a Deployment's annotations to its ReplicaSets: use a
// different record key for each kind.
//
// "kubectl rollout undo" copies an old ReplicaSet's annotations back to the
// Deployment, old record included, and the Tracker forgets the keys that it has
// set since. With [Adopt], it takes back those that still have the desired value.
type Tracker struct{ key, heldKey string }

// NewTracker returns a Tracker that keeps its record in the annotation
// recordKey, such as "example.com/tracked". Use the key for nothing else.
func NewTracker(recordKey string) (*Tracker, error) {
	if err := syntax.CheckAnnotationKey(recordKey); err != nil {
		return nil, fmt.Errorf("labels: %w: record key %s: %w", ErrInvalid, quote.String(recordKey), err)
	}
	return &Tracker{key: recordKey, heldKey: recordKey + heldSuffix}, nil
}

// MustNewTracker is like [NewTracker] but panics on an error. It is for
// package-level variables.
func MustNewTracker(recordKey string) *Tracker {
	t, err := NewTracker(recordKey)
	if err != nil {
		panic(err)
	}
	return t
}

// Changes lists what [Tracker.Sync] did to the keys of one map. Each list is sorted.
type Changes struct {
	Set       []string // added, or given a new value
	Removed   []string // set earlier and no longer desired
	Contested []string // wanted with one value, while another writer or Protect gives another
}

// Diff is what [Tracker.Sync] did.
type Diff struct {
	Labels, Annotations Changes
	// RecordChanged reports whether the record changed. Under RecordOn, that
	// may be a change to the holder alone.
	RecordChanged bool
}

// Changed reports whether the object, or the holder given to [RecordOn], was
// modified and needs to be written. A change to the record alone counts.
func (d Diff) Changed() bool {
	return d.RecordChanged || d.Labels.changed() || d.Annotations.changed()
}

func (c Changes) changed() bool { return len(c.Set) > 0 || len(c.Removed) > 0 }

// Sync sets the given labels and annotations on obj, and removes those that the
// Tracker set earlier and that are no longer given. An error leaves obj, and
// the holder given to [RecordOn], untouched.
//
// A key that is on obj but not in the record belongs to somebody else, and Sync
// leaves it alone. If its value is not the desired one, it is reported as
// contested. A key that two Trackers have recorded stays until both drop it.
// Like [MergeInto], Sync never copies or overwrites a record or a hashkey stamp.
func (t *Tracker) Sync(obj metav1.Object, labels, annotations map[string]string, opts ...SyncOption) (Diff, error) {
	if t == nil || t.key == "" {
		return Diff{}, failed(obj, ErrInvalid, errors.New("the zero Tracker; use NewTracker"))
	}
	r, err := newRequest(obj, labels, annotations)
	if err != nil {
		return Diff{}, failed(obj, ErrInvalid, err)
	}
	c, err := claimsOf(opts)
	if err != nil {
		return Diff{}, failed(obj, ErrInvalid, err)
	}
	holder, err := holderOf(opts)
	if err != nil {
		return Diff{}, failed(obj, ErrInvalid, err)
	}
	own, intact, err := readRecord(r.annotations.current, t.key, c.take)
	if err != nil {
		return Diff{}, failed(obj, ErrRecord, err)
	}
	if holder != nil && !sameObject(holder, obj) {
		return t.syncHeld(obj, holder, r, c, own)
	}

	d := newDecision(t.key, r, c, own, nil)
	if intact && d.settled() {
		return Diff{}, nil
	}
	edit := r.newEdit()
	diff, next := d.decide(&edit)
	diff.RecordChanged = next.write(&edit.Annotations, t.key)
	if _, err := edit.Apply(obj); err != nil {
		return Diff{}, failed(obj, ErrInvalid, err)
	}
	return diff, nil
}
