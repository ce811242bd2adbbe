package childrencluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

const lastRelease = "7ed9258"

func command(t *testing.T, name string, args ...string) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// buildReleased builds testdata/released against the last release. It uses today's go.mod, so that the Kubernetes
// libraries are not compiled again.
func buildReleased(t *testing.T) string {
	if err := exec.CommandContext(t.Context(), "git", "cat-file", "-e", lastRelease).Run(); err != nil {
		t.Skipf("this needs a clone with the commit %s: %v", lastRelease, err)
	}
	root := t.TempDir()
	archive, module, binary := filepath.Join(root, "release.tar"), filepath.Join(root, "children"), filepath.Join(root, "released")
	command(t, "git", "-C", "../../..", "archive", "-o", archive, lastRelease)
	command(t, "tar", "-xf", archive, "-C", root)
	command(t, "cp", "../../../children/go.mod", "../../../children/go.sum", module)
	require.NoError(t, os.CopyFS(filepath.Join(module, "released"), os.DirFS("testdata/released")))
	command(t, "go", "build", "-C", module, "-o", binary, "./released")
	return binary
}

// upgrade is today's operator, not yet started, for the Shops a and b, whose children the last release has written.
type upgrade struct {
	*operator
	a, b    shop
	written []*corev1.ConfigMap // a's children, whose names say how they are wanted
}

func newUpgrade(t *testing.T, released string, names ...string) *upgrade {
	u := &upgrade{operator: newOperator(t)}
	u.a, u.b = u.create("a"), u.create("b")
	command(t, released, append([]string{controlplane.Kubeconfig(), u.home, u.away}, names...)...)
	for _, name := range names {
		child := configMap(u.home, name)
		if has(child, "away") {
			child.Namespace = u.away
		}
		u.written = append(u.written, controlplane.Await(t, admin, child))
	}
	awaitCollector(t, u.written[0])
	return u
}

func has(child client.Object, words ...string) bool {
	return slices.ContainsFunc(strings.Split(child.GetName(), "-"), func(word string) bool { return slices.Contains(words, word) })
}

// split returns the children whose names have one of the words, and the others.
func (u *upgrade) split(words ...string) (with, without []client.Object) {
	for _, child := range u.written {
		if has(child, words...) {
			with = append(with, child)
		} else {
			without = append(without, child)
		}
	}
	return with, without
}

// wanting is the released program's want, ported as the changelog says. An empty text is left out.
func (u *upgrade) wanting(text string) func(shop) []children.Child {
	return func(owner shop) (want []children.Child) {
		for _, child := range u.written {
			style, data := byUpdate, strs{"password": "first"}
			if text != "" {
				data["text"] = text
			}
			if has(child, "applied") {
				style = byApply
			}
			var opts []children.Option
			for word, option := range map[string]children.Option{
				"retained": children.Retain(), "unretained": children.Retain(), "first": children.DeleteFirst(),
				"shared": children.Shared(), "once": children.CreateOnly("data", "password"),
			} {
				if has(child, word) {
					opts = append(opts, option)
				}
			}
			if has(child, "once") {
				data["password"] = "generated anew"
			}
			if owner.GetName() == "a" || has(child, "shared") {
				want = append(want, style(child.Namespace, child.Name, data, opts...))
			}
		}
		return want
	}
}

// onlyShared wants nothing for a, as a reconciler may that builds nothing for a terminating owner.
func (u *upgrade) onlyShared(owner shop) []children.Child {
	if owner.GetName() == "a" {
		return nil
	}
	return u.wanting("old")(owner)
}

var releasedFamily = []string{
	"plain", "applied", "applied-once", "away", "away-applied", "shared", "shared-applied",
	"retained", "retained-applied-once", "retained-away", "unretained", "unretained-applied",
}

func TestWhatTheLastReleaseWrote(t *testing.T) {
	t.Parallel()
	released := buildReleased(t)
	run := func(name string, test func(*testing.T, *upgrade), family ...string) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newUpgrade(t, released, family...))
		})
	}
	run("is left as it is, but for the record of Retain(false)", testUpgradeIsQuiet, releasedFamily...)
	run("can be edited, and is then deleted by the policy", testUpgradeThenEdit, releasedFamily...)
	run("is pruned only if it is no data, or was to be deleted", testUpgradeUnwanted, releasedFamily...)
	run("becomes ordinary if it had Retain(false), or loses its record", testUpgradeWithoutRetain, "unretained", "unretained-applied", "retained-applied")
	run("keeps the order of DeleteFirst in a foreground delete", testUpgradeInOrder, "first-applied", "plain", "applied", "unretained")
	run("gets a witness if no child has a ref", testUpgradeWitness, "away", "shared", "unretained")
	t.Run("as claims", func(t *testing.T) {
		t.Parallel()
		testUpgradeToClaims(t, released)
	})
	family := slices.Concat(releasedFamily, []string{"first", "first-applied"})
	for _, policy := range controlplane.Policies {
		deleted := "is handled after an earlier " + string(policy) + " delete"
		run(deleted+", with no DeleteData", testDeletedBeforeUpgrade(policy, nil, false), family...)
		run(deleted+", with DeleteData", testDeletedBeforeUpgrade(policy, always, false), family...)
		run(deleted+", with DeleteData and Retain in want", testDeletedBeforeUpgrade(policy, always, true), family...)
	}
}

func testUpgradeIsQuiet(t *testing.T, u *upgrade) {
	u.run(u.wanting("old"))
	u.awaitIdle(u.a)
	u.awaitIdle(u.b)
	unretained, others := u.split("unretained")
	controlplane.AssertUntouched(t, admin, others...)
	controlplane.AssertKept(t, admin, unretained...)
	for _, child := range stored(t, admin, unretained...) {
		assert.NotContains(t, child.GetAnnotations(), markerKey+".unretained")
		assert.Contains(t, child.GetLabels(), markerKey+".retained")
	}

	u.Stop()
	before := len(u.Requests(u.home, u.away))
	u.run(u.wanting("old"))
	u.awaitIdle(u.a)
	assert.Empty(t, u.Requests(u.home, u.away)[before:])
}

func testUpgradeThenEdit(t *testing.T, u *upgrade) {
	u.setDeleteData(byPolicy)
	u.run(u.wanting(""))
	for _, child := range u.written {
		controlplane.Await(t, admin, child, func(collect *assert.CollectT, now *corev1.ConfigMap) {
			assert.Equal(collect, strs{"password": "first"}, now.Data, now.Name)
			assert.Equal(collect, child.UID, now.UID)
		})
	}
	u.setSpec(u.a, `{"deletionPolicy":"Delete"}`)
	deleteBy(t, u.a, metav1.DeletePropagationBackground)
	shared, others := u.split("shared")
	controlplane.AwaitGone(t, admin, append(others, u.a)...)
	controlplane.AssertKept(t, admin, shared...)
	deleteBy(t, u.b, metav1.DeletePropagationBackground)
	controlplane.AwaitGone(t, admin, append(shared, u.b)...)
}

func testUpgradeUnwanted(t *testing.T, u *upgrade) {
	u.run(u.onlyShared)
	u.awaitRetained(u.a, 5)
	kept, others := u.split("retained", "unretained", "shared")
	controlplane.AwaitGone(t, admin, others...)
	controlplane.AssertKept(t, admin, kept...)
	u.Stop()

	// Nothing shows that this very owner has wanted the children that had Retain(true).
	u.setDeleteData(always)
	u.run(u.onlyShared)
	u.awaitRetained(u.a, 3)
	kept, others = u.split("retained", "shared")
	controlplane.AwaitGone(t, admin, others...)
	controlplane.AssertKept(t, admin, kept...)
}

func testUpgradeWithoutRetain(t *testing.T, u *upgrade) {
	u.run(wantingAlways(byUpdate(u.home, "unretained", nil), byApply(u.home, "unretained-applied", nil), byApply(u.home, "retained-applied", nil)))
	awaitOrdinary(t, u.written[0], u.a)
	awaitOrdinary(t, u.written[1], u.a)
	retained := controlplane.Await(t, admin, u.written[2], hasText(""), hasNoRef)
	assert.Contains(t, retained.Annotations, markerKey+".retained")

	controlplane.Patch(t, admin, retained, `{"metadata":{"annotations":{"`+markerKey+`.retained":null}}}`)
	awaitOrdinary(t, retained, u.a)
}

func testUpgradeInOrder(t *testing.T, u *upgrade) {
	first, siblings := u.split("first")
	controlplane.Patch(t, admin, first[0], `{"metadata":{"finalizers":["example.com/worker"]}}`)
	u.setDeleteData(always)
	u.run(u.wanting("old"))
	u.awaitIdle(u.a)
	awaitCollector(t, first[0])

	deleteBy(t, u.a, metav1.DeletePropagationForeground)
	controlplane.Await(t, admin, first[0], isTerminating)
	controlplane.AssertKept(t, admin, siblings...)
	controlplane.Patch(t, admin, first[0], `{"metadata":{"finalizers":null}}`)
	controlplane.AwaitGone(t, admin, append(siblings, u.a)...)
}

func testUpgradeWitness(t *testing.T, u *upgrade) {
	u.setDeleteData(always)
	u.run(u.wanting("old"))
	u.awaitIdle(u.a)
	u.Stop()
	awaitCollector(t, witnesses(t, u.home, "")[0])
	deleteBy(t, u.a, metav1.DeletePropagationOrphan)
	u.run(u.wanting("old"))
	controlplane.AwaitGone(t, admin, u.a)
	_, all := u.split()
	controlplane.AssertKept(t, admin, all...)
}

func testDeletedBeforeUpgrade(policy metav1.DeletionPropagation, deleteData func(_, _ client.Object) bool, wantsAll bool) func(*testing.T, *upgrade) {
	return func(t *testing.T, u *upgrade) {
		deleteBy(t, u.a, policy)
		u.setDeleteData(deleteData)
		if wantsAll {
			u.run(u.wanting("old"))
		} else {
			u.run(u.onlyShared)
		}

		kept, gone := u.split("shared", "retained", "unretained")
		sharers := 1
		if policy == metav1.DeletePropagationOrphan {
			kept, gone, sharers = append(kept, gone...), nil, 2
		} else if deleteData != nil {
			kept, gone = u.split("shared")
		}
		controlplane.AwaitGone(t, admin, append(gone, u.a)...)
		controlplane.AssertKept(t, admin, kept...)
		assert.Len(t, hashkey.Stamps(controlplane.Await(t, admin, configMap(u.home, "shared"))), sharers)

		// What has stayed is there for a new owner of the name.
		u.Stop()
		heir := u.create("a")
		u.run(u.wanting("old"))
		u.awaitIdle(heir)
		controlplane.AssertKept(t, admin, kept...)
	}
}
