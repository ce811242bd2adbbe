package ownership_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/ownership"
)

func TestClaimFollowsTheRulesOfKubernetes(t *testing.T) {
	const leave, keep, take, release = ownership.Leave, ownership.Keep, ownership.Take, ownership.Release
	ours, theirs := ref("web", "web-2", &yes, &yes), ref("other", "other", &yes, nil)
	dependent := owner.DeepCopy()
	dependent.OwnerReferences = refs{ref("api", "api", nil, nil)}
	for name, c := range map[string]struct {
		obj, owner           *metav1.ObjectMeta
		selected, unselected ownership.Decision
	}{
		"an orphan":                      {stored(), owner, take, leave},
		"owned, but not controlled":      {stored(ref("web", "web-2", &no, nil)), owner, take, leave},
		"with a bystander":               {stored(ref("z", "z", nil, nil)), owner, take, leave},
		"a terminating orphan":           {terminating(stored()), owner, leave, leave},
		"an orphan, owner terminating":   {stored(), terminating(owner), leave, leave},
		"ours":                           {stored(ours), owner, keep, release},
		"ours by UID alone":              {stored(ref("misspelt", "web-2", &yes, nil)), owner, keep, release},
		"ours and terminating":           {terminating(stored(ours)), owner, keep, release},
		"ours, owner terminating":        {stored(ours), terminating(owner), keep, leave},
		"another's":                      {stored(theirs), owner, leave, leave},
		"an earlier namesake's":          {stored(ref("web", "web-1", &yes, nil)), owner, leave, leave},
		"an orphan in another namespace": {&metav1.ObjectMeta{Namespace: "other"}, owner, leave, leave},
		"a cluster-scoped orphan":        {&metav1.ObjectMeta{}, owner, leave, leave},
		"a cluster-scoped owner":         {stored(), &metav1.ObjectMeta{Name: "all", UID: "all"}, take, leave},
		"two empty UIDs":                 {stored(ref("web", "", &yes, nil)), &metav1.ObjectMeta{Name: "web"}, leave, leave},
		"two controllers":                {stored(ours, theirs), owner, leave, leave},
		"the owner itself":               {owner, owner, leave, leave},
		"the owner's owner":              {stored(), dependent, leave, leave},
	} {
		t.Run(name, func(t *testing.T) {
			for _, obj := range []metav1.Object{c.obj, proptest.Unstructured(c.obj)} {
				assert.Equal(t, c.selected.String(), ownership.Claim(obj, c.owner, true).String(), "selected %T", obj)
				assert.Equal(t, c.unselected.String(), ownership.Claim(obj, c.owner, false).String(), "unselected %T", obj)
			}
		})
	}
	assert.Equal(t, "Leave Keep Take Release Decision(4) Decision(-1)", fmt.Sprint(leave, " ", keep, " ", take, " ", release, " ", release+1, " ", leave-1))
}
