package labels

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/internal/objmeta"
)

// SyncOption changes which keys [Tracker.Sync] may take over, or where it keeps
// its record.
type SyncOption interface{ syncOption() }

type (
	takeover uint8
	recordOn struct{ holder metav1.Object }
	protect  struct {
		labels map[string]string
		// An interface holds a lone map directly. The compiler would then move every
		// option of a call to the heap with it, and an idle Sync would allocate.
		_ bool
	}
)

const (
	takeNone takeover = iota
	takeEqual
	takeAll
)

func (takeover) syncOption() {}
func (protect) syncOption()  {}
func (recordOn) syncOption() {}

// Adopt also records the keys that already have the desired value, so that the
// Tracker updates and removes them from then on. Use it to move existing objects
// to a Tracker.
//
// A Tracker can't read another library's record, such as Karmada's. To take
// over its keys, call Sync once with those keys, their current values and Adopt.
func Adopt() SyncOption { return takeEqual }

// Force is like [Adopt], but also overwrites contested keys. It replaces a
// record that can't be read, and forgets the keys in that record.
//
// Force never overwrites a hashkey stamp, another Tracker's record, or a record
// that a later release wrote. Two Trackers that force one key to different
// values overwrite each other for ever.
func Force() SyncOption { return takeAll }

// Protect gives the labels that a selector depends on. Sync sets them even if
// somebody else holds the key. If a desired label has the same key and another
// value, the protected value wins and the key is reported as contested.
//
// A protected key is also reported as contested if another Tracker has recorded
// it and it has another value. If both Trackers protect it, it settles on the
// value of the one whose record key sorts first, and the other goes on
// reporting it.
func Protect(labels map[string]string) SyncOption { return protect{labels: labels} }

// RecordOn keeps the record on holder instead of on the object being synced.
// Use it for a pod template, with its workload as the holder: any change to a
// template restarts its pods, even a change to the record alone.
//
// The holder's annotation is the Tracker's key followed by ".kinship-held", so
// the same Tracker can also sync the holder's own labels and annotations. That
// leaves 50 characters for the part of the Tracker's key after the slash.
//
// If the Tracker already has a record on the template, its keys still count.
// That record is removed the next time Sync has to change the template anyway.
// If you stop using RecordOn, pass [Adopt] so that the keys are recorded again.
//
// Give the same holder to every Tracker of a template, so that they see each
// other's keys. All of a holder's records are taken to be about one template: for
// a second template, use another Tracker and different keys. If holder is the object
// being synced, RecordOn has no effect. A nil holder is [ErrInvalid].
func RecordOn(holder metav1.Object) SyncOption { return recordOn{holder} }

// claims is what the options of one Sync say about taking keys.
type claims struct {
	take      takeover
	protected map[string]string
}

func claimsOf(opts []SyncOption) (claims, error) {
	var c claims
	for _, opt := range opts {
		switch opt := opt.(type) {
		case takeover:
			c.take = max(c.take, opt)
		case protect:
			if c.protected == nil {
				c.protected = opt.labels
			} else {
				c.protected, _ = Merge(c.protected, opt.labels)
			}
		}
	}
	return c, validate(c.protected, checkLabel)
}

// holderOf returns the holder given to RecordOn, or nil.
func holderOf(opts []SyncOption) (holder metav1.Object, err error) {
	for _, opt := range opts {
		on, ok := opt.(recordOn)
		switch {
		case !ok:
		case objmeta.IsNil(on.holder):
			return nil, fmt.Errorf("the holder given to RecordOn: %w", objmeta.ErrNil)
		case holder == nil:
			holder = on.holder
		case !sameObject(holder, on.holder):
			return nil, errors.New("RecordOn is given two different holders")
		}
	}
	return holder, nil
}
