package crosspackage

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	kinlabels "github.com/kinship/kinship/labels"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
	"github.com/kinship/kinship/ownership/hierarchy"
)

func errOf[T any](_ T, err error) error { return err }

func TestEveryPackagesErrInvalidMatchesEveryOthers(t *testing.T) {
	packages := map[string]struct{ sentinel, returned error }{
		"finalizers": {finalizers.ErrInvalid, errOf(finalizers.New(""))},
		"hashkey":    {hashkey.ErrInvalid, errOf(hashkey.NewMarker(""))},
		"hierarchy":  {hierarchy.ErrInvalid, new(hierarchy.Forest).CheckSource(schema.GroupKind{}, nil)},
		"labels":     {kinlabels.ErrInvalid, errOf(kinlabels.NewTracker(""))},
		"names":      {names.ErrInvalid, names.Service.Validate("")},
		"ownership":  {ownership.ErrInvalid, errOf(ownership.RemoveOwner(&metav1.ObjectMeta{}, nil))},
	}
	for from, a := range packages {
		for to, b := range packages {
			assert.ErrorIs(t, a.sentinel, b.sentinel, "%s.ErrInvalid against %s.ErrInvalid", from, to)
			assert.ErrorIs(t, a.returned, b.sentinel, "an error of %s against %s.ErrInvalid", from, to)
		}
	}
}
