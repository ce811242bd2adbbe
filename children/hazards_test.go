package children_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/children/childrentest"
)

// Each owner here wants a Secret for each of its annotations, which holds the annotation's value. An annotation's key
// is the Secret's namespace and name. "home" stands for the owner's namespace, and "mine" for a name that only this
// owner wants.
func TestASetPassesEveryHazard(t *testing.T) {
	update := func(key client.ObjectKey, value string, opts ...children.Option) children.Child {
		s := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		return children.Update(s, func() error { s.Data = map[string][]byte{"value": []byte(value)}; return nil }, opts...)
	}
	apply := func(key client.ObjectKey, value string, opts ...children.Option) children.Child {
		return children.Apply(corev1ac.Secret(key.Name, key.Namespace).WithData(map[string][]byte{"value": []byte(value)}), opts...)
	}
	namespaced := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	clusterScoped := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}

	for name, c := range map[string]struct {
		owner         client.Object
		kept, dropped string
		shared        string
		crossed       bool
	}{
		"in the owner's namespace":     {owner: namespaced, kept: "home/a", dropped: "home/b"},
		"only in other namespaces":     {owner: namespaced, kept: "blue/a", dropped: "green/a", crossed: true},
		"at home and elsewhere":        {owner: namespaced, kept: "blue/mine", dropped: "home/a"},
		"last one elsewhere is pruned": {owner: namespaced, kept: "home/a", dropped: "blue/mine", crossed: true},
		"shared":                       {owner: namespaced, kept: "home/a", dropped: "blue/a", shared: "blue/a"},
		"only shared":                  {owner: namespaced, dropped: "home/a", shared: "home/a", crossed: true},
		"cluster-scoped owner":         {owner: clusterScoped, kept: "blue/a", dropped: "green/a"},
		"cluster-scoped owner, shared": {owner: clusterScoped, kept: "blue/a", dropped: "green/a", shared: "green/a", crossed: true},
	} {
		for method, child := range map[string]func(client.ObjectKey, string, ...children.Option) children.Child{"Update": update, "Apply": apply} {
			// Each case runs with both methods and on both readers. All four pairs would take twice as long.
			indexed := (method == "Apply") != c.crossed
			t.Run(fmt.Sprintf("%s/%s/indexed=%t", name, method, indexed), func(t *testing.T) {
				t.Parallel()
				want := func(owner client.Object) (want []children.Child) {
					expand := strings.NewReplacer("home", owner.GetNamespace(), "mine", owner.GetNamespace()+"-"+owner.GetName())
					for _, key := range slices.Sorted(maps.Keys(owner.GetAnnotations())) {
						if strings.Contains(key, ".") {
							continue // Sync's own, or another controller's
						}
						var opts []children.Option
						if key == c.shared {
							opts = append(opts, children.Shared())
						}
						namespace, name, _ := strings.Cut(expand.Replace(key), "/")
						want = append(want, child(client.ObjectKey{Namespace: namespace, Name: name}, owner.GetAnnotations()[key], opts...))
					}
					return want
				}
				full, shrunk := map[string]string{c.dropped: "1"}, map[string]string{}
				if c.kept != "" {
					full[c.kept], shrunk[c.kept] = "1", "2"
				}
				owner := c.owner.DeepCopyObject().(client.Object)
				owner.SetAnnotations(full)
				require.NoError(t, childrentest.TestReconciler(t.Context(), childrentest.Scenario{
					Owner:  owner,
					Shrink: func(owner client.Object) { owner.SetAnnotations(shrunk) },
					New:    syncSecrets(t, c.owner, indexed, want),
					Index: func(ctx context.Context, indexer client.FieldIndexer) error {
						c := childrentest.New(nil)
						return watchWithoutEvents(ctx, secretsSet(t, owner, c, c), c, indexer)
					},
				}))
			})
		}
	}
}

func secretsSet(t *testing.T, owner client.Object, cached client.Client, live client.Reader) *children.Set {
	set, err := children.New(children.Config{
		Owner: owner, Kinds: []client.Object{&corev1.Secret{}}, Marker: marker, Finalizer: finalizer, Client: cached, Live: live,
	})
	require.NoError(t, err)
	return set
}

func syncSecrets(t *testing.T, kind client.Object, indexed bool, want func(client.Object) []children.Child) func(client.Client, client.Reader) reconcile.Reconciler {
	return func(cached client.Client, live client.Reader) reconcile.Reconciler {
		set := secretsSet(t, kind, cached, live)
		if indexed {
			require.NoError(t, watchWithoutEvents(t.Context(), set, cached, nil))
		}
		return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			owner := kind.DeepCopyObject().(client.Object)
			if err := cached.Get(ctx, req.NamespacedName, owner); err != nil {
				return reconcile.Result{}, client.IgnoreNotFound(err)
			}
			if indexed {
				children.SeeOwner(set, owner)
			}
			_, err := set.Sync(ctx, owner, want(owner)...)
			return reconcile.Result{}, err
		})
	}
}
