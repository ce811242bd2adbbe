package ownership_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// parse takes "namespace|apiVersion|kind|name".
func parse(fields string) (names.ID, error) {
	f := strings.Split(fields, "|")
	return ownership.ParseTarget(f[0], f[1], f[2], f[3])
}

func TestATargetAsTypedGivesTheCleanID(t *testing.T) {
	for want, typed := range map[string][]string{
		"Deployment.apps/shop/web": {
			"shop|apps/v1|Deployment|web", "shop||Deployment|web", "shop|extensions/v1beta1|Deployment|web", "shop|apps/v1beta2|Deployment|web",
			"shop|apps|Deployment|web", "shop|apps/|Deployment|web", "shop|Apps/V1|deployment|web", "shop||deployments|web",
			" shop| apps/v1 |Deployment\t|web\r\n",
		},
		"CronJob.batch/shop/r":               {"shop||Cronjob|r", "shop|batch/v1beta1|CronJob|r"},
		"ReplicationController/shop/r":       {"shop||ReplicationController|r", "shop|v1|ReplicationController|r", "shop|core/v1|replicationcontroller|r"},
		"StatefulSet.apps.kruise.io/shop/db": {"shop|apps.kruise.io/v1beta1|StatefulSet|db", "shop|apps.kruise.io|StatefulSet|db"},
		"Jobs.example.com/shop/j":            {"shop|example.com/v1|Jobs|j"},
		"Fleet.example.com/all":              {"|example.com/v1alpha1|Fleet|all"},
		"postgresql.acid.example/shop/db":    {"shop|acid.example/v1|postgresql|db"},
		"myDB.example.com/shop/db":           {"shop|example.com/v1|myDB|db"},
		"Cronjob.example.com/shop/r":         {"shop|example.com/v1|Cronjob|r"},
		"deployment.example.com/shop/web":    {"shop|example.com/v1|deployment|web"},
		"App.v1.example.com/shop/a":          {"shop|v1.example.com/v1|App|a"},
		"Pod/shop/p":                         {"shop|v1|pod|p", "shop|/v1|Pod|p"},

		"ClusterRole.rbac.authorization.k8s.io/system:x":   {"|rbac.authorization.k8s.io/v1|ClusterRole|system:x"},
		"StatefulSet.apps/shop/" + strings.Repeat("a", 53): {"shop||StatefulSet|" + strings.Repeat("a", 53)},
	} {
		for _, fields := range typed {
			t.Run(fields, func(t *testing.T) {
				id, err := parse(fields)
				require.NoError(t, err)
				assert.Equal(t, want, id.String())
			})
		}
	}
}

func TestATargetThatCouldMatchNothingNamesTheCause(t *testing.T) {
	for fields, cause := range map[string]string{
		"shop|v1|Deployment|web":                 `a Deployment has the apiVersion "apps/v1"`,
		"shop|app/v1|Deployment|web":             "no such group",
		"shop|argoproj/v1alpha1|Rollout|web":     "no such group",
		"shop|apps.k8s.io/v1|Deployment|web":     `a Deployment has the apiVersion "apps/v1"`,
		"shop|apps/v1|CronJob|r":                 `a CronJob has the apiVersion "batch/v1"`,
		"shop|extensions/v1beta1|StatefulSet|db": `a StatefulSet has the apiVersion "apps/v1"`,
		"shop|v1/apps|Deployment|web":            "the group comes first",
		"shop|apps.v1|Deployment|web":            "a slash goes between",
		"shop|v1.apps|Deployment|web":            "a slash goes between",
		"shop|appsv1|Deployment|web":             "want group/version",
		"shop|apps/v1/x|Deployment|web":          "'/' is not allowed",
		"shop|example.com /v1|App|web":           "' ' is not allowed",
		"shop|apps/v1|Deploymnet|web":            "no such kind",
		"shop|v1|Rollout|web":                    "no such kind",
		"shop||Rollout|web":                      "apiVersion is missing",
		"shop|apps/v1||web":                      "kind: it is empty",
		"shop|apps/v1|Deployment.apps|web":       "kind: '.' is not allowed",
		"shop|apps/v1|Deployment|":               "name: it is empty",
		"shop|apps/v1|Deployment|Web":            "name: upper-case",
		"shop|apps/v1|Deployment|deploy/web":     "name: '/' is not allowed",
		"Shop|apps/v1|Deployment|web":            `namespace "Shop"`,
		"|apps/v1|Deployment|web":                "needs a namespace",
	} {
		t.Run(fields, func(t *testing.T) {
			id, err := parse(fields)
			require.ErrorIs(t, err, ownership.ErrInvalid)
			assert.ErrorContains(t, err, cause)
			assert.Zero(t, id)
		})
	}
}

func FuzzParseTarget(f *testing.F) {
	f.Add("shop", "apps/v1", "Deployment", "web")
	f.Add("", " example.com ", "Fleet", "all")
	f.Add("shop", "", "jobs", "j")
	f.Fuzz(func(t *testing.T, namespace, apiVersion, kind, name string) {
		id, err := ownership.ParseTarget(namespace, apiVersion, kind, name)
		if err != nil {
			require.ErrorIs(t, err, ownership.ErrInvalid)
			require.NotContains(t, err.Error(), "\n")
			return
		}
		require.Empty(t, validation.IsDNS1035Label(strings.ToLower(id.Kind)), "the server's rule for a custom kind")
		clean, err := ownership.ParseTarget(id.Namespace, id.GroupKind().WithVersion("v1").GroupVersion().String(), id.Kind, id.Name)
		require.NoError(t, err)
		require.Equal(t, id, clean)
	})
}
