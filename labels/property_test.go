package labels_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/internal/proptest"
	kinlabels "github.com/kinship/kinship/labels"
)

// controller is a Tracker, and what it wanted at its last Sync.
type controller struct {
	tracker            *kinlabels.Tracker
	adopts             bool
	desired, protected m
}

func (c *controller) wanted() m { return merged(c.desired, c.protected) }

// sharedObject is an object that two controllers and a user edit. It only watches
// who does what, and decides nothing itself.
type sharedObject struct {
	obj, holder *metav1.ObjectMeta // the holder may be obj
	annotations bool               // whether they edit its annotations or its labels
	controllers []*controller
	// userWrote has the keys whose last write was the user's. userOwns has those of
	// them that the user added and that no controller has had a right to since.
	userWrote, userOwns map[string]bool
}

func (s *sharedObject) edited() *m {
	if s.annotations {
		return &s.obj.Annotations
	}
	return &s.obj.Labels
}

func (s *sharedObject) entries() m {
	entries, _ := kinlabels.Without(*s.edited(), recordKey, "example.com/second")
	return merged(entries, nil)
}

func (s *sharedObject) userSets(t *rapid.T) {
	for k, v := range proptest.Map().Draw(t, "entries") {
		_, present := s.entries()[k]
		wanted := slices.ContainsFunc(s.controllers, func(c *controller) bool { _, ok := c.wanted()[k]; return ok })
		if !present {
			s.userOwns[k] = !wanted
		}
		s.userWrote[k] = true
		*s.edited() = merged(*s.edited(), m{k: v})
	}
}

func (s *sharedObject) userRemoves(t *rapid.T) {
	for k := range proptest.Map().Draw(t, "keys") {
		*s.edited(), _ = kinlabels.Without(*s.edited(), k)
		delete(s.userOwns, k)
	}
}

func (s *sharedObject) sync(t *rapid.T, c *controller) (changed bool) {
	opts := []kinlabels.SyncOption{kinlabels.Protect(c.protected), kinlabels.RecordOn(s.holder)}
	if c.adopts {
		opts = append(opts, kinlabels.Adopt())
	}
	labels, annotations := c.desired, m(nil)
	if s.annotations {
		labels, annotations = annotations, labels
	}
	before := s.entries()
	diff, err := c.tracker.Sync(s.obj, labels, annotations, opts...)
	require.NoError(t, err)
	after, reported := s.entries(), diff.Labels
	if s.annotations {
		reported = diff.Annotations
	}

	for k, v := range c.wanted() {
		got, present := after[k]
		require.True(t, present, "%s is wanted and absent", k)
		require.True(t, got == v || slices.Contains(reported.Contested, k), "%s has another value, and is not reported", k)
		_, protected := c.protected[k]
		if adopted := c.adopts && before[k] == v; adopted || protected {
			delete(s.userOwns, k)
		}
	}
	seen := kinlabels.Changes{Contested: reported.Contested}
	for _, k := range slices.Sorted(maps.Keys(merged(before, after))) {
		old, had := before[k]
		switch now, has := after[k]; {
		case !has:
			seen.Removed = append(seen.Removed, k)
		case !had || now != old:
			seen.Set = append(seen.Set, k)
		default:
			continue
		}
		require.False(t, s.userOwns[k], "the user's key %s was changed", k)
		delete(s.userWrote, k)
	}
	equal(t, seen, reported)
	return diff.Changed()
}

func TestTrackersSettleAndNeitherTakeNorLeaveAKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		obj := &metav1.ObjectMeta{}
		s := &sharedObject{
			obj: obj, holder: obj, annotations: rapid.Bool().Draw(t, "annotations"),
			userWrote: map[string]bool{}, userOwns: map[string]bool{},
		}
		for _, tr := range []*kinlabels.Tracker{tracker, second} {
			s.controllers = append(s.controllers, &controller{tracker: tr, adopts: rapid.Bool().Draw(t, "adopts")})
		}
		if rapid.Bool().Draw(t, "held") {
			s.holder = &metav1.ObjectMeta{}
		}
		t.Repeat(map[string]func(*rapid.T){
			"sync": func(t *rapid.T) {
				c := s.controllers[rapid.IntRange(0, 1).Draw(t, "controller")]
				c.desired, c.protected = proptest.Map().Draw(t, "desired"), nil
				if !s.annotations && rapid.Bool().Draw(t, "protects") {
					c.protected = proptest.Map().Draw(t, "protected")
				}
				s.sync(t, c)
			},
			"user sets":    s.userSets,
			"user removes": s.userRemoves,
		})

		for round := range 4 {
			for _, c := range s.controllers {
				changed := s.sync(t, c)
				require.False(t, round == 3 && changed, "the controllers still take turns")
			}
		}
		for _, c := range s.controllers {
			c.desired, c.protected = nil, nil
			s.sync(t, c)
		}
		for k := range merged(merged(obj.Labels, obj.Annotations), s.holder.Annotations) {
			require.True(t, s.userWrote[k], "a controller left %s behind", k)
		}
	})
}
