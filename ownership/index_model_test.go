package ownership_test

import (
	"cmp"
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
	"github.com/kinship/kinship/ownership/ownershiptest"
)

// policyList is the model of an Index: every policy by name, scanned for each question.
type policyList map[string]listed

type listed struct {
	policy
	targets []names.ID
}

// on returns the policies that have any of targets, best first, each with the first of those that it has.
func (l policyList) on(targets ...names.ID) (found []policy) {
	for _, p := range l {
		if i := slices.IndexFunc(targets, func(id names.ID) bool { return slices.Contains(p.targets, id) }); i >= 0 {
			p.Target = targets[i]
			found = append(found, p.policy)
		}
	}
	slices.SortFunc(found, func(a, b policy) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Value, b.Value)) })
	return found
}

func TestIndexAgreesWithAScanOfAllPolicies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cluster, chain := ownershiptest.New(), []names.ID{replicaSet, deployment, fleet}[:rapid.IntRange(0, 3).Draw(t, "owners")]
		pod := cluster.Pod("shop", "p", chain...)
		pod.Labels = map[string]string{"app": "web"}
		opts := rapid.SliceOfN(rapid.SampledFrom([]ownership.IndexOption{nil, ownership.PreferTopmost(), ownership.OnlyTopmost()}), 0, 2).Draw(t, "options")
		if slices.Contains(opts, ownership.OnlyTopmost()) {
			chain = chain[max(len(chain)-1, 0):]
		} else if slices.Contains(opts, ownership.PreferTopmost()) {
			slices.Reverse(chain)
		}

		index, model := ownership.NewIndex[string](ownership.NewResolver(cluster), opts...), policyList{}
		realTargets := []names.ID{
			replicaSet, deployment, fleet, in("shop", fleet), app, in("other", fleet), in("other", deployment), in("", deployment),
			names.MustParseID("Deployment.other.example/shop/web"), names.MustParseID("StatefulSet.apps/shop/web"),
		}
		target, name := rapid.SampledFrom(append(realTargets, names.ID{})), rapid.SampledFrom([]string{"a", "b", "c", "d", "e"})
		selector := rapid.SampledFrom([]labels.Selector{nil, labels.Set{"app": "web"}.AsSelector(), labels.Set{"app": "db"}.AsSelector()})
		draw := func(t *rapid.T) policy {
			p := policyOn(target.Draw(t, "target"), name.Draw(t, "name"))
			p.Created, p.Selector = time.Unix(rapid.Int64Range(1, 2).Draw(t, "created"), 0), selector.Draw(t, "selector")
			return p
		}
		t.Repeat(map[string]func(*rapid.T){
			"Set": func(t *rapid.T) {
				p := draw(t)
				index.Set(p)
				model[p.Value] = listed{p, []names.ID{p.Target}}
			},
			"SetTargets": func(t *rapid.T) {
				p, targets := draw(t), rapid.SliceOfN(target, 0, 4).Draw(t, "targets")
				index.SetTargets(p, targets...)
				model[p.Value] = listed{p, slices.Clone(targets)}
				clear(targets) // the Index must not notice
			},
			"Delete": func(t *rapid.T) {
				p := policyOn(app, name.Draw(t, "name"))
				index.Delete(p.ID)
				delete(model, p.Value)
			},
			"Targeting": func(t *rapid.T) {
				id := rapid.SampledFrom(realTargets).Draw(t, "target")
				got := index.Targeting(id)
				requireSame(t, model.on(id), got)
				clear(got) // the Index must not notice
			},
			"": func(t *rapid.T) {
				var want, got []policy
				for i := 0; want == nil && i < len(chain); i++ {
					for _, p := range model.on(chain[i], in("shop", chain[i])) {
						if p.Selector == nil || p.Selector.String() == "app=web" {
							want = append(want, p)
						}
					}
				}
				m, err := index.Match(context.Background(), pod)
				require.NoError(t, err)
				if m.Winner != nil {
					got = append([]policy{*m.Winner}, m.Losers...)
					*m.Winner = policy{} // the Index must not notice
					clear(m.Losers)
				}
				requireSame(t, want, got)
			},
		})
	})
}
