package children_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

var replace = children.Replace(metav1.DeletePropagationBackground)

func immutable(data strs, opts ...children.Option) children.Child {
	return children.Apply(corev1ac.ConfigMap("a", "home").WithImmutable(true).WithData(data), opts...)
}

func TestReplaceDeletesAndCreatesAChildWhoseFieldCannotChange(t *testing.T) {
	w := newWorld(t)
	w.sync(immutable(v1, replace), byApply("home", "old", v1))

	report := w.sync(immutable(v2, replace))
	assert.Empty(t, cmp.Diff(children.Report{Pending: ids("home/a", "home/old")}, report, butProblems))
	assert.Equal(t, []string{"apply ConfigMap", "get ConfigMap", "apply ConfigMap", "create ConfigMap", "get Deployment", "delete ConfigMap"}, w.verbs())

	report = w.sync(immutable(v2, replace))
	assert.Equal(t, children.Report{Created: ids("home/a"), Deleted: ids("home/old")}, report)
	assert.Equal(t, v2, w.read("home", "a").Data)
	w.sync(immutable(v2, replace))
	assert.Empty(t, w.requests)
}

func TestReplaceDeletesWithItsPolicyAndWaitsForTheName(t *testing.T) {
	for policy, finalizer := range map[metav1.DeletionPropagation]string{
		metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents, metav1.DeletePropagationOrphan: metav1.FinalizerOrphanDependents,
	} {
		w := newWorld(t)
		w.sync(immutable(v1))
		for range 2 {
			assert.Equal(t, ids("home/a"), w.sync(immutable(v2, children.Replace(policy))).Pending)
		}
		assert.Empty(t, w.requests)
		assert.Equal(t, []string{finalizer}, w.read("home", "a").Finalizers)
		w.collect()
		assert.Equal(t, ids("home/a"), w.sync(immutable(v2, children.Replace(policy))).Created)
	}
}

func TestReplaceUpdatesAChildThatCanBeUpdated(t *testing.T) {
	w := newWorld(t)
	w.sync(byApply("home", "a", v1, replace))
	w.sync(byApply("home", "a", v2, replace))
	assert.Equal(t, []string{"apply ConfigMap/home/a"}, w.requests)
}

func TestReplaceCountsASecretsData(t *testing.T) {
	w := newWorld(t)
	for _, password := range []string{"first", "second", "second"} {
		w.sync(children.Apply(corev1ac.Secret("a", "home").WithImmutable(true).WithStringData(strs{"password": password}), replace))
	}
	assert.Equal(t, "second", string(storedA(w, &corev1.Secret{}).Data["password"]))
}

func TestReplaceKeepsTheChildUnlessEveryConditionHolds(t *testing.T) {
	invalid := apierrors.NewInvalid(schema.GroupKind{Kind: "ConfigMap"}, "a", nil)
	editLabel := func(w *world) { w.edit("home", "a", func(m *corev1.ConfigMap) { m.Labels["app"] = "edited" }) }
	child := func(data strs, opts ...children.Option) children.Child {
		return children.Apply(corev1ac.ConfigMap("a", "home").WithLabels(strs{"app": "a"}).WithImmutable(true).WithData(data), opts...)
	}
	first, next := strs{"v": "1", "password": "a"}, strs{"v": "2", "password": "a"}
	once := children.CreateOnly("data", "password")
	for name, c := range map[string]struct {
		prepare func(*world)
		want    children.Child
		cause   string
	}{
		"no Replace":    {func(*world) {}, child(next), "children.Replace"},
		"another error": {func(w *world) { w.refuse("apply", errors.New("down")) }, child(next, replace), "down"},
		"the same config": {
			func(w *world) { editLabel(w); w.refuse("apply", invalid) }, child(first, replace), "written from this config",
		},
		"another CreateOnly value": {func(*world) {}, child(strs{"v": "2", "password": "b"}, replace, once), `CreateOnly["data" "password"]`},
		"no CreateOnly value":      {func(*world) {}, child(v2, replace, once), `CreateOnly["data" "password"]`},
		"a config that can't be created": {
			func(w *world) { w.refuse("create", errors.New("bad port")) }, child(next, replace), "bad port",
		},
		"a stale owner": {func(w *world) { w.patchOwner(`{"spec":{"paused":true}}`) }, child(next, replace), "the owner has changed"},
		"a child that changes meanwhile": {
			func(w *world) { w.once("delete", func() { editLabel(w) }) }, child(next, replace), "Operation cannot be fulfilled",
		},
		"a second owner": {func(w *world) {
			w.edit("home", "a", func(m *corev1.ConfigMap) {
				_, err := hashkey.MustNewMarker("other.example/owner").Stamp(m, names.MustParseID("Pod/home/other"), hashkey.Adopt())
				require.NoError(t, err)
			})
		}, child(next, replace), "another owner"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sync(child(first))
			c.prepare(w)
			report, err := w.try(c.want)
			assert.ErrorContains(t, err, c.cause)
			assert.Empty(t, report.Pending)
			assert.Equal(t, first, storedA(w, &corev1.ConfigMap{}).Data)
		})
	}
}

func TestReplaceGoesAheadWhenNoCreateOnlyValueWouldBeLost(t *testing.T) {
	w := newWorld(t)
	once := children.CreateOnly("data", "password")
	for _, v := range []string{"1", "2", "2"} {
		w.sync(immutable(strs{"v": v, "password": "a"}, replace, once))
	}
	assert.Equal(t, strs{"v": "2", "password": "a"}, w.read("home", "a").Data)
}

func TestReplaceOnlyWaitsForAChildThatWentMeanwhile(t *testing.T) {
	for _, request := range []string{"create", "delete"} {
		w := newWorld(t)
		w.sync(immutable(v1))
		w.once(request, func() { require.NoError(t, w.Delete(t.Context(), w.read("home", "a"))) })
		assert.Equal(t, ids("home/a"), w.sync(immutable(v2, replace)).Pending)
		assert.Nil(t, w.read("home", "a"))
	}
}

func TestReplaceTakesAStatefulSetThatOwnsItsClaimsOnlyByOrphaning(t *testing.T) {
	for policy, deleted := range map[metav1.DeletionPropagation]bool{
		metav1.DeletePropagationBackground: false, metav1.DeletePropagationForeground: false, metav1.DeletePropagationOrphan: true,
	} {
		w := newWorld(t, ofKinds(&appsv1.StatefulSet{}))
		w.sync(applying(manifest(t, `{apiVersion: apps/v1, kind: StatefulSet, spec: {serviceName: a, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}}`)))
		_, err := w.try(applying(manifest(t, `{apiVersion: apps/v1, kind: StatefulSet, spec: {serviceName: b}}`), children.Replace(policy)))
		assert.Equal(t, deleted, err == nil, "%s: %v", policy, err)
		assert.Equal(t, deleted, storedA(w, &appsv1.StatefulSet{}).DeletionTimestamp != nil, policy)
	}
}

func TestReplaceIsRefusedBeforeAnyWriteWhereItWouldLoseTooMuch(t *testing.T) {
	claim, volume := untyped("v1", "PersistentVolumeClaim", "home", "a"), untyped("v1", "PersistentVolume", "", "a")
	namespace, definition := untyped("v1", "Namespace", "", "a"), untyped("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "a")
	for cause, child := range map[string]children.Child{
		"Shared":                   immutable(v1, replace, children.Shared()),
		"Retain":                   immutable(v1, replace, children.Retain()),
		`policy ""`:                immutable(v1, children.Replace("")),
		`policy "background"`:      immutable(v1, children.Replace("background")),
		"PersistentVolumeClaim":    applying(claim, replace),
		"PersistentVolume":         applying(volume, replace),
		"Namespace":                applying(namespace, replace),
		"CustomResourceDefinition": applying(definition, replace),
	} {
		w := newWorld(t, ofKinds(&corev1.ConfigMap{}, claim, volume, namespace, definition))
		_, err := w.try(byApply("home", "b", v1), child)
		assert.ErrorIs(t, err, hashkey.ErrInvalid)
		assert.ErrorContains(t, err, "Replace")
		assert.ErrorContains(t, err, cause)
		assert.Empty(t, w.requests)
	}
}

func TestAnErrorPointsToReplaceOnlyWhereItIsAllowed(t *testing.T) {
	w := newWorld(t)
	w.sync(immutable(v1, children.Shared()))
	_, err := w.try(immutable(v2, children.Shared()))
	assert.True(t, apierrors.IsInvalid(err))
	assert.NotContains(t, err.Error(), "children.Replace")
}

func TestReplaceFollowsAChildsOwnOrphanFinalizer(t *testing.T) {
	w := newWorld(t)
	w.sync(immutable(v1, replace))
	w.edit("home", "a", func(obj *corev1.ConfigMap) { obj.Finalizers = []string{metav1.FinalizerOrphanDependents} })
	assert.Equal(t, ids("home/a"), w.sync(immutable(v2, replace)).Pending)
	w.collect()
	assert.Equal(t, ids("home/a"), w.sync(immutable(v2, replace)).Created)
}

// admitting has the server refuse as Invalid each update by apply that the rule doesn't allow.
func admitting(allows func(stored, next *unstructured.Unstructured) bool) func(*children.Config) {
	return func(c *children.Config) {
		c.Client = interceptor.NewClient(c.Client.(client.WithWatch), interceptor.Funcs{
			Apply: func(ctx context.Context, c client.WithWatch, config runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
				next := &unstructured.Unstructured{Object: config.(runtime.Unstructured).UnstructuredContent()}
				if stored := next.DeepCopy(); c.Get(ctx, client.ObjectKeyFromObject(next), stored) == nil && !allows(stored, next) {
					return apierrors.NewInvalid(next.GroupVersionKind().GroupKind(), next.GetName(), nil)
				}
				return c.Apply(ctx, config, opts...)
			},
		})
	}
}

func TestReplaceWithPathsDeletesAChildOnlyForThoseFields(t *testing.T) {
	field := func(obj *unstructured.Unstructured, name string) string {
		value, _, _ := unstructured.NestedString(obj.Object, "spec", name)
		return value
	}
	rules := admitting(func(stored, next *unstructured.Unstructured) bool {
		return field(next, "size") >= field(stored, "size") && field(next, "zone") == field(stored, "zone") && field(next, "class") == field(stored, "class")
	})
	widget := func(spec string) children.Child {
		return applying(manifest(t, `{apiVersion: example.com/v1, kind: Widget, spec: {`+spec+`}}`),
			children.Replace(background, "spec", "zone"), children.Replace(background, "spec", "class"))
	}
	for spec, replaced := range map[string]bool{
		`size: "5", zone: b`:           true,
		`size: "6"`:                    true,
		`size: "5", zone: a, class: x`: true,
		`size: "4", zone: a`:           false,
		`size: "4", zone: b`:           false,
	} {
		w := newDataWorld(t, rules)
		w.sync(widget(`size: "5", zone: a`))
		_, err := w.try(widget(spec))
		assert.Equal(t, !replaced, apierrors.IsInvalid(err), "%s: %v", spec, err)
		assert.Equal(t, replaced, w.stored(homeWidget) == nil, spec)
	}
}

func TestReplaceIsNoWayAroundAPolicyAgainstUpdates(t *testing.T) {
	for _, child := range []func(strs, ...children.Option) children.Child{
		immutable, func(data strs, opts ...children.Option) children.Child { return byApply("home", "a", data, opts...) },
	} {
		w := newWorld(t, admitting(func(_, _ *unstructured.Unstructured) bool { return false }))
		w.sync(child(v1))
		_, err := w.try(child(v2, replace))
		assert.True(t, apierrors.IsInvalid(err), err)
		assert.Equal(t, v1, w.read("home", "a").Data)
	}
}

func TestReplaceNeedsOnePolicyAndFieldsThatItKnows(t *testing.T) {
	for cause, child := range map[string]children.Child{
		"Widget":       bare(homeWidget, replace),
		"two policies": immutable(v1, replace, children.Replace(foreground, "data")),
		"path":         immutable(v1, children.Replace(background, "metadata", "name")),
	} {
		w := newDataWorld(t)
		_, err := w.try(child)
		assert.ErrorIs(t, err, hashkey.ErrInvalid, cause)
		assert.ErrorContains(t, err, cause)
		assert.Empty(t, w.requests)
	}
}

func TestReplaceKeepsAChildThatIsRetainedOrCannotBeChecked(t *testing.T) {
	for cause, prepare := range map[string]func(*world){
		"retained":             func(w *world) { w.sync(immutable(v1, retain)) },
		assert.AnError.Error(): func(w *world) { w.refuse("get ConfigMap", assert.AnError) },
		"has changed":          func(w *world) { w.once("get ConfigMap", func() { w.hold(homeA) }) },
	} {
		w := newWorld(t)
		w.sync(immutable(v1))
		prepare(w)
		_, err := w.try(immutable(v2, replace))
		assert.ErrorContains(t, err, cause)
		assert.NotEmpty(t, w.surviving(homeA), cause)
	}
}

func statefulSet(t *testing.T, app, service, templates string, opts ...children.Option) children.Child {
	var claims []string
	for _, name := range strings.Fields(templates) {
		claims = append(claims, "{metadata: {name: "+name+"}}")
	}
	return applying(manifest(t, fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, spec: {serviceName: %s, volumeClaimTemplates: [%s],
		selector: {matchLabels: {app: %s}, matchExpressions: [{key: app, operator: Exists}]}, template: {metadata: {labels: {app: %[3]s}}}}}`,
		service, strings.Join(claims, ","), app)), opts...)
}

const homeSet = "StatefulSet.apps/home/a"

func TestAReplacementStrandsNoPodAndDeletesNoClaim(t *testing.T) {
	claimOf := func(owner string) func(*world) {
		return func(w *world) {
			claim := objectNamed(homeClaim)
			claim.SetOwnerReferences([]metav1.OwnerReference{refTo("StatefulSet", "a", w.stored(owner).GetUID(), true)})
			create(w, claim)
		}
	}
	for name, c := range map[string]struct {
		policy                  metav1.DeletionPropagation
		app, service, templates string
		prepare                 func(*world)
		refusal                 string
	}{
		"Orphan, another service":      {orphaning, "a", "b", "data logs", claimOf(homeSet), ""},
		"Orphan, a template less":      {orphaning, "a", "a", "data", nil, ""},
		"Orphan, another selector":     {orphaning, "b", "a", "data logs", nil, "selector"},
		"Orphan, a renamed template":   {orphaning, "a", "a", "data journal", nil, "claim template"},
		"Orphan, an added template":    {orphaning, "a", "a", "data logs more", nil, "claim template"},
		"Orphan, and no finalizer":     {orphaning, "a", "b", "data logs", func(w *world) { w.refuse("patch Deployment", assert.AnError) }, "finalizer"},
		"Background, another selector": {background, "b", "a", "data logs", claimOf(ownerID.String()), ""},
		"Background, a claim's ref":    {background, "a", "b", "data logs", claimOf(homeSet), "claim data"},
		"Foreground, a claim's ref":    {foreground, "a", "b", "data logs", claimOf(homeSet), "claim data"},
		"Background, no list":          {background, "a", "b", "data logs", func(w *world) { w.refuse("list", assert.AnError) }, "claims"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, ofKinds(&appsv1.StatefulSet{}))
			w.sync(statefulSet(t, "a", "a", "data logs"))
			if c.prepare != nil {
				c.prepare(w)
			}
			_, err := w.try(statefulSet(t, c.app, c.service, c.templates, children.Replace(c.policy)))
			if c.refusal == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, c.refusal)
			}
			assert.Equal(t, c.refusal != "", w.surviving(homeSet) != nil)
		})
	}
}

func TestAServiceIsNotReplacedForAClusterIPThatMayBeTaken(t *testing.T) {
	service := func(spec string) children.Child {
		return applying(manifest(t, `{apiVersion: v1, kind: Service, spec: {`+spec+`}}`), replace)
	}
	for spec, replaced := range map[string]bool{"clusterIP: None": true, "clusterIP: 10.0.0.2": false, "clusterIP: 10.0.0.2, clusterIPs: [10.0.0.2]": false} {
		w := newWorld(t, ofKinds(&corev1.Service{}))
		w.sync(service("clusterIP: 10.0.0.1"))
		_, err := w.try(service(spec))
		assert.Equal(t, replaced, err == nil, "%s: %v", spec, err)
		assert.Equal(t, replaced, w.stored("Service/home/a") == nil, spec)
	}
}

func TestTheUserIsToldOfPodsThatADeleteLeavesInTheMiddleOfAReplacement(t *testing.T) {
	for name, c := range map[string]struct {
		policy          metav1.DeletionPropagation
		collected, told bool
	}{
		"the old set is terminating": {background, false, true},
		"the old set has gone":       {background, true, true},
		"an orphaning delete":        {orphaning, true, false},
	} {
		w := newWorld(t, ofKinds(&appsv1.StatefulSet{}))
		w.sync(statefulSet(t, "a", "a", "data"))
		want := statefulSet(t, "a", "b", "data", children.Replace(orphaning))
		w.sync(want)
		if c.collected {
			w.collect()
		}
		assert.Contains(t, strings.Join(w.takeEvents(), ""), "Replacing", name)
		w.deleteOwner(c.policy)
		w.rereadOwner()
		w.sync(want)
		assert.Equal(t, c.told, strings.Contains(strings.Join(w.takeEvents(), ""), "Warning Orphaned "+homeSet), name)
	}
}
