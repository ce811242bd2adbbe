package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/hashkey/karmada"
	"github.com/kinship/kinship/internal/testing/controlplane"
	kinlabels "github.com/kinship/kinship/labels"
	"github.com/kinship/kinship/names"
)

var (
	marker  = hashkey.MustNewMarker("example.com/owner")
	tracker = kinlabels.MustNewTracker("Example.com/tracked")
	owners  = []names.ID{
		{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: strings.Repeat("a", 253)},
		{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", Name: "system:管理员 <\"x\">\xff"},
	}
)

func listConfigMaps(namespace string) func(context.Context, labels.Selector) ([]*corev1.ConfigMap, error) {
	return func(ctx context.Context, selector labels.Selector) ([]*corev1.ConfigMap, error) {
		var list corev1.ConfigMapList
		err := admin.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: selector})
		return hashkey.Pointers(list.Items), err
	}
}

func TestMarksSurviveTheServerAndSelectAlike(t *testing.T) {
	namespace := controlplane.Namespace(t, admin)
	list := listConfigMaps(namespace)
	wantLabels, wantAnnotations := map[string]string{"empty": "", "a.b/C_d": "E.f"}, map[string]string{"Ex.io/a": "管\n<>"}
	create(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "users"}})
	for _, owner := range owners {
		for _, meta := range []metav1.ObjectMeta{{Name: must(names.Subdomain.Child(owner))}, {GenerateName: "a-"}, {GenerateName: strings.Repeat("a", 100)}} {
			child := &corev1.ConfigMap{ObjectMeta: meta}
			child.Namespace = namespace
			must(marker.Stamp(child, owner))
			must(tracker.Sync(child, wantLabels, wantAnnotations))
			create(t, child)
			assert.Equal(t, meta.Name == "", must(marker.Stamp(child, owner)), "only a generated name is left to pin")
			assert.Zero(t, must(tracker.Sync(child, wantLabels, wantAnnotations)))
		}
		assert.Len(t, must(hashkey.Find(t.Context(), marker, owner, list)), 3)
	}

	all := must(list(t.Context(), labels.Everything()))
	injecting := hashkey.MustNewMarker("empty", hashkey.WithHash(func(names.ID) string { return ",a.b/C_d" }))
	for name, c := range map[string]struct {
		selector labels.Selector
		matches  int
	}{
		"a long owner":      {marker.Selector(owners[0]), 3},
		"an unusual owner":  {marker.Selector(owners[1]), 3},
		"the zero owner":    {marker.Selector(names.ID{}), 0},
		"a comma in a hash": {injecting.Selector(owners[0]), 0},
	} {
		var inMemory []*corev1.ConfigMap
		for _, obj := range all {
			if c.selector.Matches(labels.Set(obj.Labels)) {
				inMemory = append(inMemory, obj)
			}
		}
		assert.ElementsMatch(t, inMemory, must(list(t.Context(), c.selector)), name)
		assert.Len(t, inMemory, c.matches, name)
	}
}

// This follows docs/migration.md. ConfigMaps stand for Works, and the binding is already gone.
func TestAMigrationFromKarmadasPermanentIDs(t *testing.T) {
	const prefix = "resourcebinding.karmada.io/"
	namespace := controlplane.Namespace(t, admin)
	list := listConfigMaps(namespace)
	count := func(selector string) int { return len(must(list(t.Context(), must(labels.Parse(selector))))) }
	bindings := []string{"web", "db"}
	for _, name := range bindings {
		create(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name,
			Labels:      map[string]string{prefix + "permanent-id": "id-of-" + name},
			Annotations: map[string]string{prefix + "namespace": "dev", prefix + "name": name},
		}})
	}
	pass := func(m *hashkey.Marker, opts ...hashkey.StampOption) {
		for _, name := range bindings {
			owner := names.ID{Group: "work.karmada.io", Kind: "ResourceBinding", Namespace: "dev", Name: name}
			have := must(hashkey.Gather(t.Context(), m, owner, nil, list, nil))
			plan := hashkey.NewPlan(m, owner, []types.NamespacedName{{Namespace: namespace, Name: name}}, have)
			require.Len(t, plan.Keep, 1)
			require.Equal(t, 1, plan.Remaining)
			must(m.Stamp(plan.Keep[0], owner, opts...))
			require.NoError(t, admin.Update(t.Context(), plan.Keep[0]))
		}
	}
	gone := func(names.ID) (metav1.Object, error) { return nil, errors.New("not found") }
	migrating := hashkey.MustNewMarker(marker.Key(), hashkey.WithLegacy(karmada.ResourceBindingByID(gone)))

	unstamped := prefix + "permanent-id,!" + marker.Key()
	require.Equal(t, 2, count(unstamped))
	pass(migrating)
	require.Zero(t, count(unstamped), "step 2")
	require.Equal(t, 2, count(prefix+"permanent-id"))
	pass(migrating, hashkey.DropLegacy())
	require.Zero(t, count(prefix+"permanent-id"), "step 3")
	pass(marker)
}

func TestTheAnnotationLimitIsTheServers(t *testing.T) {
	obj := object(configMap, controlplane.Namespace(t, admin), "full")
	must(kinlabels.MergeInto(obj, nil, map[string]string{"a": strings.Repeat("a", 256<<10-1)}))
	create(t, obj)
	_, err := kinlabels.MergeInto(obj, nil, map[string]string{"b": ""})
	require.ErrorIs(t, err, kinlabels.ErrInvalid)
	tooMuch, _ := kinlabels.Merge(obj.GetAnnotations(), map[string]string{"b": ""})
	obj.SetAnnotations(tooMuch)
	assert.True(t, apierrors.IsInvalid(admin.Update(t.Context(), obj)))
}

func TestPreconditionsSpareAChangedOrRecreatedObject(t *testing.T) {
	namespace := controlplane.Namespace(t, admin)
	remove := func(as metav1.Object) error {
		return admin.Delete(t.Context(), object(configMap, namespace, "x"), client.Preconditions(hashkey.Preconditions(as)))
	}
	stale := create(t, object(configMap, namespace, "x"))
	current := stale.DeepCopy()
	current.SetLabels(map[string]string{"taken": "over"})
	require.NoError(t, admin.Update(t.Context(), current))
	assert.True(t, apierrors.IsConflict(remove(stale)))
	assert.True(t, apierrors.IsConflict(remove(&metav1.ObjectMeta{})), "an object that was never read")
	require.NoError(t, remove(current))
	create(t, object(configMap, namespace, "x"))
	assert.True(t, apierrors.IsConflict(remove(current)))
}

func TestContentOfAPodTemplateIsEqualAcrossAPIVersions(t *testing.T) {
	// The children module requires the oldest supported k8s.io/api.
	inOldAPI := func(stdin []byte, args ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Stdin, cmd.Stderr = "../../../children", bytes.NewReader(stdin), os.Stderr
		out, err := cmd.Output()
		require.NoError(t, err)
		return string(out)
	}
	require.Equal(t, "k8s.io/api v0.34.3\n", inOldAPI(nil, "list", "-m", "k8s.io/api"))

	deployment := controlplane.Deployment(metav1.ObjectMeta{Namespace: controlplane.Namespace(t, admin), Name: "web"}, "web")
	require.NoError(t, yaml.UnmarshalStrict(must(os.ReadFile("testdata/template.yaml")), &deployment.Spec.Template))
	desired := deployment.Spec.Template.DeepCopy()
	defaulted := &create(t, deployment).Spec.Template
	for _, template := range []*corev1.PodTemplateSpec{desired, defaulted} {
		assert.Equal(t, must(hashkey.Content(template)), inOldAPI(must(json.Marshal(template)), "run", must(filepath.Abs("oldapi/main.go"))))
	}
	assert.NotEqual(t, must(hashkey.Content(desired)), must(hashkey.Content(defaulted)), "which is why one hashes the desired object")
}
