package childrencluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// These tests follow docs/migration.md.

// takeOver has the owner take the running workload, and checks what every move promises.
func (w *workload) takeOver(owner shop, key string, opts ...children.Option) *party {
	w.t.Helper()
	p := cached(w.t, owner, key, manager.Options{})
	p.sync(w.want(opts...))
	p.settle(w.want(opts...))
	w.assertUndisturbed()
	w.assertOwnedBy(owner, key)
	w.assertIdle(owner, key, opts...)
	return p
}

// assertLeavesNothing checks that a field which the earlier writer set goes when the config drops it, and then puts it back.
func (w *workload) assertLeavesNothing(p *party) {
	w.t.Helper()
	for _, color := range [][2]string{{"color: red", "colour: red"}, {"colour: red", "color: red"}} {
		w.edit(color[0], color[1])
		p.settle(w.want())
		assert.Len(w.t, w.settings().Data, 1)
	}
}

func TestMoveFromAHelmReleaseAndBack(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"ByUpdate": {"--server-side=false"}, "ByApply": {"--server-side=true", "--force-conflicts"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkload(t)
			w.helm(false, flags[0])
			w.awaitRunning()
			w.helm(true, flags[0])
			p := w.takeOver(w.owner("a"), markerKey, children.Adopt(), children.TakeFields("helm"))
			assert.Equal(t, "keep", w.settings().Annotations["helm.sh/resource-policy"])
			assert.NotContains(t, w.settings().Annotations, "meta.helm.sh/release-name")
			assert.NotContains(t, w.settings().Labels, "app.kubernetes.io/managed-by")
			w.assertLeavesNothing(p)

			controlplane.Helm(t, "uninstall", "shop", "--namespace", w.home)
			w.assertUndisturbed()

			p.remove(metav1.DeletePropagationOrphan, w.want())
			w.helm(false, append(flags, "--take-ownership")...)
			w.assertUndisturbed()
			assert.Equal(t, "shop", w.settings().Annotations["meta.helm.sh/release-name"])
			w.edit("color: red", "color: blue")
			w.helm(false, flags...)
			assert.Equal(t, strs{"color": "blue"}, w.settings().Data)
		})
	}
}

func TestMoveFromKubectlAndBack(t *testing.T) {
	t.Parallel()
	for fieldManager, flags := range map[string][]string{"kubectl-client-side-apply": nil, "kubectl": {"--server-side", "--force-conflicts"}} {
		t.Run(fieldManager, func(t *testing.T) {
			t.Parallel()
			w := newWorkload(t)
			w.kubectlApply(flags...)
			w.awaitRunning()
			p := w.takeOver(w.owner("a"), markerKey, children.Adopt(), children.TakeFields(fieldManager))
			for _, obj := range w.now() {
				assert.NotContains(t, obj.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
			}
			w.assertLeavesNothing(p)

			p.remove(metav1.DeletePropagationOrphan, w.want())
			w.kubectlApply(flags...)
			w.assertUndisturbed()
			w.edit("color: red", "color: blue")
			w.kubectlApply(flags...)
			assert.Equal(t, strs{"color": "blue"}, w.settings().Data)
		})
	}
}

func TestMoveFromCreateOrUpdateAndBack(t *testing.T) {
	t.Parallel()
	w := newWorkload(t)
	owner := w.owner("a")
	w.createOrUpdate(owner)
	w.awaitRunning()
	p := w.takeOver(owner, markerKey, children.TakeFields("manager"))
	w.assertLeavesNothing(p)

	w.createOrUpdate(owner)
	w.assertUndisturbed()
	assert.NotEmpty(t, controlplane.Await(t, admin, owner).GetFinalizers(), "the old code does not know it")
	p.settle(w.want(children.TakeFields("manager")))
	w.assertUndisturbed()
}

// runUnder has a new owner create the workload.
func (w *workload) runUnder(name string) *party {
	p := uncached(w.t, w.owner(name), markerKey, admin)
	p.sync(w.want())
	w.awaitRunning()
	p.sync(w.want())
	return p
}

// assertConflicts checks that each wanted child is somebody else's, and stays as it is.
func (w *workload) assertConflicts(p *party, opts ...children.Option) {
	w.t.Helper()
	defer w.unchanged()()
	report, err := p.finish(w.want(opts...))
	require.Error(w.t, err)
	assert.Len(w.t, report.Problems, len(w.configs()))
	for _, problem := range report.Problems {
		assert.Equal(w.t, children.ReasonConflict, problem.Reason, problem.Message)
	}
}

func TestMoveToAnotherOwnerAndBack(t *testing.T) {
	t.Parallel()
	installShop := func(t *testing.T) {
		_, err := envtest.InstallCRDs(adminConfig, envtest.CRDInstallOptions{Paths: []string{"testdata/takeover-crd.yaml"}, ErrorIfPathMissing: true})
		require.NoError(t, err)
	}
	for name, newOwner := range map[string]func(*workload) shop{
		"OfTheSameKind": func(w *workload) shop { return w.owner("b") },
		"InANewAPIGroup": func(w *workload) shop {
			installShop(w.t)
			owner := custom("Shop", w.home, "a")
			owner.SetAPIVersion("example.org/v1")
			return controlplane.Create(w.t, admin, owner)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkload(t)
			former, owner := w.runUnder("a"), newOwner(w)
			w.assertConflicts(uncached(t, owner, markerKey, admin), children.Adopt())
			p := w.takeOver(owner, markerKey, children.AdoptFrom(idOf(former.owner)))
			w.assertConflicts(former)
			w.assertLeavesNothing(p)

			former.sync(w.want(children.AdoptFrom(idOf(owner))))
			w.assertUndisturbed()
			w.assertOwnedBy(former.owner, markerKey)

			uncached(t, owner, markerKey, admin).sync(w.want(children.AdoptFrom(idOf(former.owner))))
			former.remove(metav1.DeletePropagationForeground, w.want())
			w.assertUndisturbed()
			w.assertOwnedBy(owner, markerKey)
		})
	}
}

func TestMoveFromAnOwnerThatHasGone(t *testing.T) {
	t.Parallel()
	w := newWorkload(t)
	former := w.runUnder("a")
	former.remove(metav1.DeletePropagationOrphan, w.want())
	w.takeOver(w.owner("b"), markerKey, children.AdoptFrom(idOf(former.owner)))
}

func TestMoveToANewMarkerKeyAndBack(t *testing.T) {
	t.Parallel()
	const newKey = "example.org/shop"
	w := newWorkload(t)
	old := w.runUnder("a")
	fromItself := children.AdoptFrom(idOf(old.owner))
	w.assertConflicts(uncached(t, old.owner, newKey, admin))
	w.assertLeavesNothing(w.takeOver(old.owner, newKey, fromItself))
	for _, obj := range w.now() {
		for key := range obj.GetAnnotations() {
			assert.NotContains(t, key, markerKey)
		}
	}

	w.assertConflicts(old)
	old.sync(w.want(fromItself))
	w.assertUndisturbed()
	w.assertOwnedBy(old.owner, markerKey)
}

func TestNothingIsTakenFromAThirdOwner(t *testing.T) {
	t.Parallel()
	for name, run := range map[string]func(w *workload, former shop){
		"WithAStamp": func(w *workload, _ shop) { w.runUnder("third") },
		"WithARef":   func(w *workload, _ shop) { w.createOrUpdate(w.owner("third")) },
		"BesideTheFormerOwner": func(w *workload, former shop) {
			w.createOrUpdate(former)
			third := w.owner("third")
			for _, config := range w.configs() {
				patch := `[{"op":"add","path":"/metadata/ownerReferences/-","value":{"apiVersion":"example.com/v1","kind":"Shop","name":"third","uid":"` + string(third.GetUID()) + `"}}]`
				require.NoError(w.t, admin.Patch(w.t.Context(), config, client.RawPatch("application/json-patch+json", []byte(patch))))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkload(t)
			former := w.owner("a")
			run(w, former)
			w.assertConflicts(uncached(t, w.owner("b"), markerKey, admin), children.AdoptFrom(idOf(former)), children.TakeFields("manager", markerKey))
		})
	}
}

func TestARefusedTakeoverLeavesTheObjectAsItWas(t *testing.T) {
	t.Parallel()
	replace := children.Replace(metav1.DeletePropagationOrphan)
	for name, test := range map[string]struct {
		old, replacement, field string
		opts                    []children.Option
	}{
		"AnImmutableFieldIsDropped":    {"  serviceName: db\n", "", "serviceName", nil},
		"ItIsDroppedAndReplaceIsGiven": {"  serviceName: db\n", "", "serviceName", []children.Option{replace}},
		"AnImmutableFieldDiffers":      {"serviceName: db", "serviceName: other", "serviceName", nil},
		"TheConfigIsInvalid":           {"replicas: 1", "replicas: -1", "replicas", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkload(t)
			former := w.owner("a")
			w.createOrUpdate(former)
			controlplane.Patch(t, admin, dbSet{t, w.home}.object(), `{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenScaled":"Delete"}}}`)
			defer w.unchanged()()
			w.edit(test.old, test.replacement)
			want := w.want(append(test.opts, children.AdoptFrom(idOf(former)), children.TakeFields("manager"))...)
			_, err := uncached(t, w.owner("b"), markerKey, admin).finish(want[len(want)-1:])
			assert.ErrorContains(t, err, test.field)
			assert.NotErrorIs(t, err, hashkey.ErrInvalid)
		})
	}
}

func TestHelmUninstallGoesByTheChartsAnnotation(t *testing.T) {
	t.Parallel()
	w := newWorkload(t)
	w.helm(false)
	controlplane.Patch(t, admin, w.settings(), `{"metadata":{"annotations":{"helm.sh/resource-policy":"keep"}}}`)
	uncached(t, w.owner("a"), markerKey, admin).sync(w.want(children.Adopt()))
	controlplane.Helm(t, "uninstall", "shop", "--namespace", w.home)
	controlplane.AwaitGone(t, admin, configMap(w.home, "settings"))
}

func TestARefusedMoveLeavesTheObjectWithItsFormerOwner(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]string{"UnderTheSameKey": markerKey, "UnderAnotherKey": "example.org/shop"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkload(t)
			former := w.runUnder("a")
			defer w.unchanged()()
			w.edit("serviceName: db", "serviceName: other")
			want := w.want(children.AdoptFrom(idOf(former.owner)))
			_, err := uncached(t, w.owner("b"), key, admin).finish(want[len(want)-1:])
			assert.True(t, apierrors.IsInvalid(err), err)
		})
	}
}
