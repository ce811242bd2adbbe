package childrencluster

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
)

// fuse fails every request after a number of writes. To be cut off after a read or a dry run leaves the same objects.
type fuse struct {
	next   http.RoundTripper
	writes int
}

func (f *fuse) RoundTrip(request *http.Request) (*http.Response, error) {
	if f.writes == 0 {
		return nil, errors.New("the test cut the connection")
	}
	response, err := f.next.RoundTrip(request)
	if err == nil && response.StatusCode < 300 && request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") {
		f.writes--
	}
	return response, err
}

func TestATakeoverThatIsCutOffLosesNothingAndTheNextPassFinishesIt(t *testing.T) {
	t.Parallel()
	const newKey = "example.org/shop"
	for name, run := range map[string]func(*workload) (shop, []children.Option){
		"FromAFieldManager": func(w *workload) (shop, []children.Option) {
			for _, config := range w.configs() {
				require.NoError(w.t, admin.Create(w.t.Context(), config, client.FieldOwner("helm")))
			}
			return w.owner("b"), []children.Option{children.Adopt(), children.TakeFields("helm")}
		},
		"FromAnotherOwnerAndKey": func(w *workload) (shop, []children.Option) {
			return w.owner("b"), []children.Option{children.AdoptFrom(idOf(w.runUnder("a").owner))}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// cutOff returns the number of writes that the first pass got through.
			cutOff := func(t *testing.T, writes int) int {
				w := newWorkload(t)
				w.edit("\nmetadata: {", "\nmetadata: {annotations: {left: over}, ")
				owner, opts := run(w)
				w.awaitRunning()
				w.edit("annotations: {left: over}, ", "")

				f, config := &fuse{writes: writes}, rest.CopyConfig(adminConfig)
				config.Wrap(func(next http.RoundTripper) http.RoundTripper { f.next = next; return f })
				c, err := client.New(config, client.Options{Mapper: admin.RESTMapper()})
				require.NoError(t, err)
				_, _ = uncached(t, owner, newKey, c).finish(w.want(opts...))
				w.assertUndisturbed()

				uncached(t, owner, newKey, admin).sync(w.want(opts...))
				w.assertUndisturbed()
				w.assertOwnedBy(owner, newKey)
				for _, obj := range w.now() {
					assert.NotContains(t, obj.GetAnnotations(), "left", obj.GetKind())
				}
				return writes - f.writes
			}
			all := cutOff(t, math.MaxInt)
			require.Greater(t, all, 6, "each object takes a write, and so does the finalizer")
			for writes := 1; writes < all; writes++ {
				t.Run(fmt.Sprint("AfterWrite", writes), func(t *testing.T) {
					t.Parallel()
					assert.Equal(t, writes, cutOff(t, writes))
				})
			}
		})
	}
}
