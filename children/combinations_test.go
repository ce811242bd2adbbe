package children_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/children/internal/fakeserver"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
)

// combination is the names of a call, its options, the child's kind and what is special about the Config.
type combination []string

func (c combination) has(anyOf ...string) bool {
	return slices.ContainsFunc(anyOf, func(name string) bool { return slices.Contains(c, name) })
}

// forbiddenPairs is what the doc comments say can't go together.
var forbiddenPairs = map[string][]string{
	"Update":                {"Into", "CreateOnly", "Replace"},
	"Keep":                  {"Into", "CreateOnly", "Replace", "Shared", "Adopt"},
	"Retain":                {"Shared", "DeleteFirst", "Replace"},
	"Shared":                {"DeleteFirst", "Replace"},
	"PersistentVolumeClaim": {"DeleteFirst", "Replace"},
	"CreateFirst":           {"Replace"},
	"Claims":                {"Shared"},
	"no Finalizer":          {"Shared", "Retain", "DeleteFirst"},
}

func (c combination) isValid() bool {
	return !slices.ContainsFunc(c, func(name string) bool { return c.has(forbiddenPairs[name]...) })
}

// everyCombination returns each call with each subset of the options.
func everyCombination() (all []combination) {
	subsets := []combination{nil}
	for _, option := range []string{"Shared", "Adopt", "Retain", "DeleteFirst", "Await", "Into", "CreateOnly", "Replace"} {
		for _, subset := range subsets {
			subsets = append(subsets, append(slices.Clip(subset), option))
		}
	}
	for _, call := range []string{"Update", "Apply", "Keep"} {
		for _, subset := range subsets {
			all = append(all, append(combination{call}, subset...))
		}
	}
	return all
}

// child returns a child whose labels "value" and "seed" are version, and the object that is to receive it.
func (c combination) child(key fakeserver.Key, version string) (children.Child, *unstructured.Unstructured) {
	obj, received := objectAt(key), objectAt(key)
	known := map[string]children.Option{
		"Shared": children.Shared(), "Adopt": children.Adopt(), "DeleteFirst": children.DeleteFirst(),
		"Retain": children.Retain(), "Claims": children.Claims(), "CreateFirst": children.CreateFirst(),
		"Await": children.Await(func(*unstructured.Unstructured) bool { return true }), "Into": children.Into(received),
		"CreateOnly": children.CreateOnly("metadata", "labels", "seed"), "Replace": children.Replace(metav1.DeletePropagationBackground),
	}
	var opts []children.Option
	for _, name := range c {
		if opt, ok := known[name]; ok {
			opts = append(opts, opt)
		}
	}
	fill := func(u *unstructured.Unstructured) {
		setField(u, version, "metadata", "labels", "value")
		setField(u, version, "metadata", "labels", "seed")
	}
	switch {
	case c.has("Keep"):
		return children.Keep(received, opts...), received
	case c.has("Update"):
		return children.Update(received, func() error { fill(received); return nil }, opts...), received
	}
	fill(obj)
	return children.Apply(client.ApplyConfigurationFromUnstructured(obj), opts...), received
}

func TestEveryCombinationOfOptionsWorksOrIsInvalid(t *testing.T) {
	t.Parallel()
	for _, setting := range []combination{{"ConfigMap"}, {"PersistentVolumeClaim"}, {"ConfigMap", "no Finalizer"}, {"ConfigMap", "Remote"}, {"ConfigMap", "CreateFirst"}, {"StatefulSet", "Claims"}} {
		t.Run(strings.Join(setting, ", "), func(t *testing.T) {
			w := newWorld(t, func(c *children.Config) {
				c.Kinds, c.Events = []client.Object{&corev1.ConfigMap{}, &corev1.PersistentVolumeClaim{}, &appsv1.StatefulSet{}}, nil
				if setting.has("no Finalizer") {
					c.Finalizer = finalizers.Finalizer{}
				}
				if setting.has("Remote") { // one cluster plays both parts
					c.Remote = &children.Remote{Client: c.Client, Live: c.Live}
				}
			})
			key := fakeserver.Key{Kind: schema.GroupKind{Kind: setting[0]}, Namespace: "home", Name: "child"}
			if setting.has("StatefulSet") {
				key.Kind.Group = "apps"
			}
			for _, c := range everyCombination() {
				if c = append(c, setting...); c.isValid() {
					c.checkLife(w, key)
					continue
				}
				for range 2 { // the order of options must not matter
					child, _ := c.child(key, "1")
					_, err := w.try(byUpdate("home", "earlier", v1), child)
					require.ErrorIs(t, err, hashkey.ErrInvalid, c)
					require.Empty(t, w.requests, c)
					slices.Reverse(c)
				}
			}
		})
	}
}

// checkLife takes a child through its creation, an edit, its removal from want, and its owner's deletion.
func (c combination) checkLife(w *world, key fakeserver.Key) {
	t, stored := w.t, objectAt(key)
	sync := func(c combination, version string) {
		child, received := c.child(key, version)
		report, err := w.try(child)
		require.NoError(t, err, c)
		require.Empty(t, report.Pending, c)
		require.NoError(t, w.Get(t.Context(), client.ObjectKeyFromObject(stored), stored), c)
		if c.has("Update", "Keep", "Into") {
			require.Equal(t, stored.GetResourceVersion(), received.GetResourceVersion(), "%v: the caller lacks the child", c)
		}
	}
	create := func() {
		if c.has("Keep") {
			sync(combination{"Update"}, "1")
		}
		sync(c, "1")
	}

	create()
	sync(c, "2")
	require.Equal(t, !c.has("Keep"), stored.GetLabels()["value"] == "2", "%v: the edit", c)
	require.Equal(t, c.has("Keep", "CreateOnly"), stored.GetLabels()["seed"] == "1", "%v: the CreateOnly field", c)
	require.Equal(t, !c.has("Shared", "Retain", "DeleteFirst", "Remote"), len(stored.GetOwnerReferences()) > 0, "%v: the ref", c)
	sync(c, "2")
	require.Empty(t, w.requests, "%v: an idle pass", c)

	w.sync()
	require.Equal(t, c.has("Retain", "PersistentVolumeClaim"), w.exists(stored), "%v: after its removal from want", c)
	if c.has("PersistentVolumeClaim") && !c.has("Retain") {
		require.NoError(t, w.Delete(t.Context(), stored))
		w.sync()
	}
	require.Empty(t, w.owner.Finalizers, c)

	create()
	w.deleteOwner(metav1.DeletePropagationForeground)
	w.rereadOwner()
	child, _ := c.child(key, "1")
	w.sync(child)
	w.collect()
	require.False(t, w.exists(w.owner), "%v: the owner is held", c)
	require.Equal(t, c.has("Retain"), w.exists(stored), "%v: after its owner's deletion", c)

	require.NoError(t, client.IgnoreNotFound(w.Delete(t.Context(), stored)))
	w.owner = w.newOwner("home", "app")
}
