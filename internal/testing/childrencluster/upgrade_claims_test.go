package childrencluster

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// dbUpgrade is today's operator, not yet started, for a Shop whose StatefulSet and data the last release has written.
type dbUpgrade struct {
	*operator
	db       dbSet
	owner    shop
	pods     *appsv1.StatefulSet
	claims   []client.Object // of the two pods, and one that a scale-down has left
	password *corev1.Secret  // nil if the operator makes none
}

func newDBUpgrade(t *testing.T, released, policy string, hasPassword bool) *dbUpgrade {
	u := &dbUpgrade{}
	u.operator, u.db = newClaimsOperator(t)
	u.owner = u.db.createOwner(3, "Retain")
	runReleased := func(replicas int, policy string) {
		u.setSpec(u.owner, `{"replicas":"%d","deletionPolicy":%q}`, replicas, policy)
		config, err := json.Marshal(u.db.configOf(u.owner))
		require.NoError(t, err)
		args := []string{controlplane.Kubeconfig(), u.home, u.away}
		if hasPassword {
			args = append(args, "password")
		}
		command(t, released, append(args, string(config))...)
		u.pods = u.db.awaitPods(replicas)
	}
	runReleased(3, "Retain")
	runReleased(2, "Retain")
	runReleased(2, policy)
	u.claims = stored(t, admin, u.db.claim(0), u.db.claim(1), u.db.claim(2))
	if hasPassword {
		u.password = controlplane.Await(t, admin, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: u.home, Name: "password"}})
	}
	return u
}

// want is the released program's want, ported as the changelog says.
func (u *dbUpgrade) want(owner shop) (want []children.Child) {
	if u.password != nil {
		password := corev1ac.Secret("password", u.home).WithData(map[string][]byte{"password": []byte(rand.Text())})
		want = append(want, children.Apply(password, children.CreateOnly("data", "password"), children.Retain(), children.CreateFirst()))
	}
	return append(want, children.Apply(u.db.configOf(owner), children.Claims()))
}

// awaitFate waits until the deleted owner has gone, and checks what has become of the data.
func (u *dbUpgrade) awaitFate(stays bool, data ...client.Object) {
	u.t.Helper()
	if u.password != nil {
		data = append(data, u.password)
	}
	controlplane.AwaitGone(u.t, admin, u.owner)
	if stays {
		controlplane.AssertKept(u.t, admin, data...)
	} else {
		controlplane.AwaitGone(u.t, admin, data...)
	}
}

func testUpgradeToClaims(t *testing.T, released string) {
	run := func(name, policy string, hasPassword bool, test func(*testing.T, *dbUpgrade)) {
		t.Run(fmt.Sprintf("of the policy %s %s", policy, name), func(t *testing.T) {
			t.Parallel()
			test(t, newDBUpgrade(t, released, policy, hasPassword))
		})
	}
	for _, policy := range []string{"Retain", "Delete"} {
		run("are taken over in place, and then follow it", policy, true, testClaimsAreTakenOver)
	}
	for _, c := range []struct {
		written, last string
		how           metav1.DeletionPropagation
		hasPassword   bool
	}{
		{"Retain", "Retain", metav1.DeletePropagationBackground, true},
		{"Retain", "Delete", metav1.DeletePropagationBackground, true},
		{"Retain", "Delete", metav1.DeletePropagationBackground, false},
		{"Delete", "Retain", metav1.DeletePropagationForeground, true},
		{"Delete", "Delete", metav1.DeletePropagationBackground, false},
		{"Delete", "Delete", metav1.DeletePropagationForeground, true},
		{"Delete", "Delete", metav1.DeletePropagationOrphan, true},
	} {
		name := fmt.Sprintf("go by %s after an earlier %s delete, password %t", c.last, c.how, c.hasPassword)
		run(name, c.written, c.hasPassword, testClaimsOfADeletedOwner(c.last, c.how))
	}
}

func testClaimsAreTakenOver(t *testing.T, u *dbUpgrade) {
	retains := specOf(u.owner, "deletionPolicy") == "Retain"
	running := stored(t, admin, u.pods, u.db.pod(0), u.db.pod(1))
	awaitIdle := func() {
		t.Helper()
		u.awaitPass(u.owner, func(collect *assert.CollectT, report children.Report, err error) {
			require.NoError(collect, err)
			require.Len(collect, report.Retained, 1)
			assert.Equal(collect, children.Report{Retained: report.Retained}, report)
		})
	}
	u.run(u.want)
	u.db.awaitClaims(isTaken, 0, 1, 2)
	awaitIdle()
	controlplane.AssertKept(t, admin, slices.Concat(running, u.claims, []client.Object{u.password})...)
	assert.Equal(t, u.pods.Spec, u.db.awaitPods(2).Spec)
	assert.Equal(t, u.password.Data, controlplane.Await(t, admin, u.password).Data)

	u.Stop()
	before := len(u.Requests(u.home))
	u.run(u.want)
	awaitIdle()
	assert.Empty(t, u.Requests(u.home)[before:])

	t.Log("The claim that the release's scale-down left stays for as long as the owner does.")
	u.setSpec(u.owner, `{"replicas":"1"}`)
	u.db.awaitPods(1)
	if retains {
		u.awaitRetained(u.owner, 2)
	} else {
		controlplane.AwaitGone(t, admin, u.claims[1])
		u.claims = slices.Delete(u.claims, 1, 2)
		awaitIdle()
	}
	controlplane.AssertKept(t, admin, u.claims...)
	deleteBy(t, u.owner, metav1.DeletePropagationBackground)
	u.awaitFate(retains, u.claims...)
}

// The user sets the last policy and deletes the owner while neither version of the operator runs.
func testClaimsOfADeletedOwner(last string, how metav1.DeletionPropagation) func(*testing.T, *dbUpgrade) {
	return func(t *testing.T, u *dbUpgrade) {
		bait := u.pods.DeepCopy()
		bait.Spec.Replicas = ptr.To[int32](0)
		awaitCollector(t, bait)
		u.setSpec(u.owner, `{"deletionPolicy":%q}`, last)
		deleteBy(t, u.owner, how)
		u.run(u.want)
		u.awaitFate(last == "Retain" || how == metav1.DeletePropagationOrphan, u.claims...)
		if how == metav1.DeletePropagationOrphan {
			controlplane.AssertKept(t, admin, u.pods)
		} else {
			controlplane.AwaitGone(t, admin, u.pods)
		}
	}
}
