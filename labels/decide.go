package labels

import (
	"slices"
	"strings"

	"github.com/kinship/kinship/internal/mark"
	"github.com/kinship/kinship/internal/objmeta"
)

// decision works out what one Sync does to each key.
type decision struct{ labels, annotations mapDecision }

// mapDecision is the label half or the annotation half of a decision.
type mapDecision struct {
	side
	recordKey         string
	recorded          keyList
	take              takeover
	protected         map[string]string
	holderAnnotations map[string]string // nil without RecordOn
}

func newDecision(recordKey string, r request, c claims, recorded record, holderAnnotations map[string]string) decision {
	return decision{
		labels:      mapDecision{r.labels, recordKey, recorded.labels, c.take, c.protected, holderAnnotations},
		annotations: mapDecision{r.annotations, recordKey, recorded.annotations, c.take, nil, holderAnnotations},
	}
}

// settled reports, without allocating, that there is nothing to do or to report.
func (d *decision) settled() bool { return d.labels.settled() && d.annotations.settled() }

// decide makes the changes in edit, and returns them and the new record.
func (d *decision) decide(edit *objmeta.Edit) (diff Diff, next record) {
	diff.Labels, next.labels = d.labels.decide(&edit.Labels)
	diff.Annotations, next.annotations = d.annotations.decide(&edit.Annotations)
	return diff, next
}

// wants reports whether key is protected or desired.
func (d *mapDecision) wants(key string) bool {
	if _, ok := d.protected[key]; ok {
		return true
	}
	_, ok := d.desired[key]
	return ok && !d.isCopiedMark(key)
}

// wanted yields each wanted key once, with the value that it should have.
func (d *mapDecision) wanted(yield func(key, value string) bool) {
	for k, v := range d.protected {
		if !yield(k, v) {
			return
		}
	}
	for k, v := range d.desired {
		if _, ok := d.protected[k]; ok || d.isCopiedMark(k) {
			continue
		}
		if !yield(k, v) {
			return
		}
	}
}

// overrides reports whether a desired label tries to replace a protected one.
func (d *mapDecision) overrides(key, value string) bool {
	desired, ok := d.desired[key]
	return ok && desired != value
}

// offLimits reports whether key is one that a Tracker never writes or records.
func (d *mapDecision) offLimits(key string) bool {
	isOwnRecord := !d.isLabels && key == d.recordKey
	return isOwnRecord || d.holdsMark(key)
}

func (d *mapDecision) settled() bool {
	unrecorded := 0
	for k, v := range d.wanted {
		if current, ok := d.current[k]; !ok || current != v || d.overrides(k, v) {
			return false
		}
		unrecorded++
	}
	for k := range d.recorded.all {
		if !d.wants(k) || d.offLimits(k) {
			return false
		}
		unrecorded--
	}
	return unrecorded == 0 || d.take == takeNone
}

// decide makes the changes in edit, and returns them and the keys to record.
func (d *mapDecision) decide(edit *objmeta.MapEdit) (Changes, keyList) {
	mine, rivals := map[string]bool{}, d.rivals()
	var c Changes
	for k := range d.recorded.all {
		mine[k] = true
		if d.wants(k) || rivals[k] != "" || d.offLimits(k) {
			continue
		}
		if edit.Delete(k) {
			c.Removed = append(c.Removed, k)
		}
	}
	var recorded []string
	for k, v := range d.wanted {
		a := d.actionFor(k, v, mine[k], rivals[k])
		if a.set {
			edit.Set(k, v)
			c.Set = append(c.Set, k)
		}
		if a.record {
			recorded = append(recorded, k)
		}
		if a.contested || d.overrides(k, v) {
			c.Contested = append(c.Contested, k)
		}
	}
	slices.Sort(c.Set)
	slices.Sort(c.Contested)
	return c, newKeyList(recorded)
}

// action is what happens to one wanted key.
type action struct{ set, record, contested bool }

// actionFor decides about a wanted key. mine says that this Tracker has recorded
// it, and rival is the record key of another Tracker that has, if any.
func (d *mapDecision) actionFor(key, value string, mine bool, rival string) action {
	current, present := d.current[key]
	equal := present && current == value
	_, protected := d.protected[key]
	switch {
	case d.offLimits(key):
		return action{contested: !equal}
	case equal:
		return action{record: mine || d.take != takeNone}
	case !present:
		return action{set: true, record: true}
	case protected && rival != "":
		// A record doesn't say which keys are protected, so take the key once. A
		// rival that doesn't protect it then gives it up. If the rival keeps it,
		// the order of the record keys decides, so that the two don't take turns.
		wins := !mine || d.recordKey < rival || d.take == takeAll
		return action{set: wins, record: true, contested: true}
	case protected, d.take == takeAll, mine && rival == "":
		return action{set: true, record: true}
	}
	// Dropping the key from the record leaves it to the rival, if there is one.
	return action{contested: true}
}

// rivals maps each key that other Trackers have recorded for this object to the
// smallest of those Trackers' record keys.
func (d *mapDecision) rivals() map[string]string {
	rivals := map[string]string{}
	add := func(tracker, text string) {
		if tracker == d.recordKey || mark.TypeOf(text) != mark.Record {
			return
		}
		r, _ := parseRecord(text) // an unreadable record claims nothing
		list := r.annotations
		if d.isLabels {
			list = r.labels
		}
		for k := range list.all {
			if rivals[k] == "" || tracker < rivals[k] {
				rivals[k] = tracker
			}
		}
	}
	for key, text := range d.currentAnnotations {
		_, movedToHolder := d.holderAnnotations[key+heldSuffix]
		if !movedToHolder && !strings.HasSuffix(key, heldSuffix) {
			add(key, text)
		}
	}
	for key, text := range d.holderAnnotations {
		if tracker, ok := strings.CutSuffix(key, heldSuffix); ok {
			add(tracker, text)
		}
	}
	return rivals
}
