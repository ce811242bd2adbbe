package ownership_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
	"github.com/kinship/kinship/ownership/ownershiptest"
)

// node is an object in a random ownership graph.
type node struct {
	id    names.ID
	owner int // an index into the graph, or -1

	missing   bool // the object is not in the cluster
	stale     bool // its ref has an earlier UID of the owner
	plain     bool // its ref is not a controller ref
	bystander bool // it has a second ref, to an object outside the graph
}

type graph []node

func drawGraph(t *rapid.T) graph {
	var g graph
	for _, group := range []string{"a.example", "b.example"} {
		g = append(g,
			node{id: names.ID{Group: group, Kind: "Local", Namespace: "ns", Name: "x"}},
			node{id: names.ID{Group: group, Kind: "Local", Namespace: "ns", Name: "y"}},
			node{id: names.ID{Group: group, Kind: "Global", Name: "x"}})
	}
	rarely := rapid.SampledFrom([]bool{false, false, false, false, false, false, false, true})
	for i := range g {
		n := &g[i]
		n.owner = rapid.IntRange(0, len(g)).Draw(t, "owner") - 1
		n.missing, n.stale = rarely.Draw(t, "missing"), rarely.Draw(t, "stale")
		n.plain, n.bystander = rapid.IntRange(0, 2).Draw(t, "plain") == 2, n.owner >= 0 && rapid.Bool().Draw(t, "bystander")
	}
	return g
}

func (g graph) object(i int) *metav1.ObjectMeta {
	n := g[i]
	obj := &metav1.ObjectMeta{Namespace: n.id.Namespace, Name: n.id.Name, UID: types.UID(strconv.Itoa(i))}
	if n.bystander {
		obj.OwnerReferences = refs{{APIVersion: "v1", Kind: "Bystander", Name: "b", UID: "b"}}
	}
	if n.owner >= 0 {
		owner, uid, controls := g[n.owner].id, strconv.Itoa(n.owner), !n.plain
		if n.stale {
			uid += "-old"
		}
		obj.OwnerReferences = append(obj.OwnerReferences, metav1.OwnerReference{
			APIVersion: fmt.Sprintf("%s/v%d", owner.Group, i), Kind: owner.Kind, Name: owner.Name, UID: types.UID(uid), Controller: &controls,
		})
	}
	return obj
}

// chain is the model: it follows indexes from node 0, where a Resolver follows names and UIDs.
func (g graph) chain(soleOwner bool) (chain []names.ID, err error) {
	for n := g[0]; n.owner >= 0; n = g[n.owner] {
		next, sole := g[n.owner], soleOwner && !n.bystander
		seen := n.owner == 0 || slices.Contains(chain, next.id)
		switch {
		case n.plain && !sole:
			return chain, nil
		case seen && !n.stale:
			return chain, ownership.ErrCycle
		case next.missing, n.id.Namespace == "" && next.id.Namespace != "":
			return chain, ownership.ErrMissing
		case n.stale:
			return chain, ownership.ErrReplaced
		}
		chain = append(chain, next.id)
	}
	return chain, nil
}

func TestResolverAgreesWithAModelOnRandomGraphs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ctx, g, cluster := context.Background(), drawGraph(t), ownershiptest.New()
		asUnstructured, soleOwner := rapid.Bool().Draw(t, "unstructured"), rapid.Bool().Draw(t, "soleOwner")
		objs := make([]metav1.Object, len(g))
		for i, n := range g {
			if objs[i] = g.object(i); asUnstructured {
				objs[i] = proptest.Unstructured(objs[i])
			}
			if !n.missing {
				cluster.Add(n.id.GroupKind(), objs[i])
			}
		}
		r := ownership.NewResolver(cluster)
		if soleOwner {
			r = ownership.NewResolver(cluster, ownership.FollowSoleOwner())
		}
		want, wantErr := g.chain(soleOwner)

		chain, err := r.Chain(ctx, objs[0])
		require.ErrorIs(t, err, wantErr)
		requireSame(t, want, idsOf(chain))
		for _, target := range g {
			matches, err := r.Matches(ctx, objs[0], target.id)
			require.Equal(t, slices.Contains(want, target.id), matches)
			require.Equal(t, !matches && wantErr != nil, err != nil)
		}

		start := refTo(g[0].id, "v1")
		start.UID = rapid.SampledFrom([]types.UID{"", "0", "0-old"}).Draw(t, "uid")
		switch want = append([]names.ID{g[0].id}, want...); {
		case g[0].missing:
			want, wantErr = nil, ownership.ErrMissing
		case start.UID == "0-old":
			want, wantErr = nil, ownership.ErrReplaced
		}
		chain, err = r.ChainFrom(ctx, start)
		require.ErrorIs(t, err, wantErr)
		requireSame(t, want, idsOf(chain))
	})
}
