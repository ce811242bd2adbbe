//go:build cluster

package recipes

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

type rules = []rbacv1.PolicyRule

// may takes lists that are separated by semicolons, as in a marker.
func may(verbs, group, resources string) rules {
	return rules{{APIGroups: []string{group}, Resources: strings.Split(resources, ";"), Verbs: strings.Split(verbs, ";")}}
}

// markersIn returns what the RBAC markers in a file grant.
func markersIn(t *testing.T, path string) (granted rules) {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, m := range regexp.MustCompile(`\+kubebuilder:rbac:groups="?(.*?)"?,resources=(.*),verbs=(\S*)`).FindAllStringSubmatch(string(text), -1) {
		granted = append(granted, may(m[3], m[1], m[2])...)
	}
	require.NotEmpty(t, granted, path)
	return granted
}

// userWith returns the config of a new user who has only these permissions in the administrator's cluster.
func userWith(t *testing.T, administrator *rest.Config, granted ...rules) *rest.Config {
	c := must(client.New(administrator, client.Options{}))
	role := controlplane.Create(t, c, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{GenerateName: "recipe-"}, Rules: slices.Concat(granted...)})
	controlplane.Create(t, c, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role.Name}},
	})
	// The authorizer learns of the role a moment later.
	controlplane.Eventually(t, func(collect *assert.CollectT) {
		rule := role.Rules[0]
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               role.Name,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Group: rule.APIGroups[0], Resource: rule.Resources[0], Verb: rule.Verbs[0]},
		}}
		require.NoError(collect, c.Create(t.Context(), review))
		assert.True(collect, review.Status.Allowed)
	})
	user := rest.CopyConfig(administrator)
	user.Impersonate.UserName = role.Name
	return user
}
