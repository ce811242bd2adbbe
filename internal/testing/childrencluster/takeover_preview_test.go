package childrencluster

import (
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/internal/testing/controlplane"
)

// preview runs a pass with the dry-run client, which must change nothing, and returns its log.
func (w *workload) preview(owner shop, opts ...children.Option) (string, error) {
	w.t.Helper()
	defer w.unchanged()()
	defer controlplane.AssertUntouched(w.t, admin, controlplane.Await(w.t, admin, owner))
	var log strings.Builder
	ctx := logr.NewContext(w.t.Context(), funcr.New(func(_, line string) { log.WriteString(line + "\n") }, funcr.Options{}))
	_, err := uncached(w.t, owner, markerKey, client.NewDryRunClient(admin)).pass(ctx, w.want(opts...))
	return log.String(), err
}

func TestAPreviewLogsWhatATakeoverWouldChange(t *testing.T) {
	t.Parallel()
	for name, run := range map[string]func(*workload) (shop, []children.Option){
		"FromHelm": func(w *workload) (shop, []children.Option) {
			w.helm(true, "--server-side=false")
			return w.owner("a"), []children.Option{children.Adopt(), children.TakeFields("helm")}
		},
		"FromCreateOrUpdate": func(w *workload) (shop, []children.Option) {
			owner := w.owner("a")
			w.createOrUpdate(owner)
			return owner, []children.Option{children.TakeFields("manager")}
		},
		"FromAnotherOwner": func(w *workload) (shop, []children.Option) {
			return w.owner("b"), []children.Option{children.AdoptFrom(idOf(w.runUnder("a").owner))}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkload(t)
			owner, opts := run(w)
			w.awaitRunning()
			log, err := w.preview(owner, opts...)
			require.NoError(t, err)
			assert.Contains(t, log, "Deployment")
			assert.NotContains(t, log, "spec.", "the config equals what runs")

			w.edit("        args: [serve]\n", "")
			log, err = w.preview(owner, opts...)
			require.NoError(t, err)
			assert.Regexp(t, `Deployment.*spec\.template.*args`, log)
			assert.NotContains(t, log, "serve")

			w.edit("  selector: {matchLabels: {app: web}}", "  strategy: {type: Recreate}\n  selector: {matchLabels: {app: web}}")
			log, err = w.preview(owner, opts...)
			require.NoError(t, err, "only the earlier writer's rollingUpdate is in the way")
			assert.Regexp(t, `Deployment.*spec\.strategy\.type`, log)

			w.edit("  serviceName: db\n", "")
			_, err = w.preview(owner, opts...)
			assert.ErrorContains(t, err, "StatefulSet")
		})
	}
}

func TestAPreviewStopsAtAnAwaitThatItsOwnWriteWouldSatisfy(t *testing.T) {
	t.Parallel()
	w := newWorkload(t)
	w.kubectlApply()
	w.awaitRunning()
	w.edit("web:1", "web:2")
	isObserved := children.Await(func(obj *unstructured.Unstructured) bool {
		observed, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
		return observed == obj.GetGeneration()
	})
	log, err := w.preview(w.owner("a"), children.Adopt(), children.TakeFields("kubectl-client-side-apply"), isObserved)
	require.NoError(t, err)
	assert.Regexp(t, `Took over fields.*Deployment.*image`, log)
	assert.NotContains(t, log, "StatefulSet")
}
