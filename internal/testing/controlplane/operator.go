package controlplane

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// CreateAll creates the objects in a YAML file.
func CreateAll(c client.Client, path string) error {
	text, err := os.ReadFile(path)
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(string(text))); err == nil; {
		obj := &unstructured.Unstructured{}
		if err = decoder.Decode(obj); err == nil {
			err = c.Create(context.Background(), obj)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Operator runs a manager in the test's process, and records its requests.
type Operator struct {
	// User is who the manager acts as. Without one it is an administrator.
	User string
	// Refuse, if set, fails the requests that it picks, as a broken connection would.
	Refuse func(*http.Request) bool
	// Delay, if set, runs before each request is sent.
	Delay func(*http.Request)
	// Stop is set by Start, and also runs when the test ends.
	Stop func()

	mu       sync.Mutex
	requests []string
}

// Start makes a manager, lets add put controllers in it, and starts it.
func (o *Operator) Start(t testing.TB, admin *rest.Config, options manager.Options, add func(manager.Manager) error) {
	t.Helper()
	config := rest.CopyConfig(admin)
	config.Impersonate.UserName = o.User
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return recorder{o, next} })
	options.Metrics, options.Controller.SkipNameValidation = server.Options{BindAddress: "0"}, ptr.To(true)
	mgr, err := manager.New(config, options)
	require.NoError(t, err)
	require.NoError(t, add(mgr))

	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	done := make(chan error, 1)
	go func() { done <- mgr.Start(ctx) }()
	o.Stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-done)
	})
	t.Cleanup(o.Stop)
	Eventually(t, func(c *assert.CollectT) {
		select {
		case <-mgr.Elected():
		default:
			c.Errorf("the manager has not started; does %q lack a permission?", o.User)
		}
	})
}

type recorder struct {
	*Operator
	next http.RoundTripper
}

func (r recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	if r.Delay != nil {
		r.Delay(request)
	}
	if r.Refuse != nil && r.Refuse(request) {
		return nil, errors.New("the test cut the connection")
	}
	if request.URL.Query().Get("watch") == "" {
		r.mu.Lock()
		r.requests = append(r.requests, request.Method+" "+request.URL.Path)
		r.mu.Unlock()
	}
	return r.next.RoundTrip(request)
}

// Requests returns the requests sent so far, other than watches, each like
// "PUT /api/v1/namespaces/a/configmaps/b". Given namespaces, it returns only those
// about objects in them.
func (o *Operator) Requests(namespaces ...string) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(o.requests), func(request string) bool {
		isIn := func(namespace string) bool { return strings.Contains(request, "/namespaces/"+namespace+"/") }
		return len(namespaces) > 0 && !slices.ContainsFunc(namespaces, isIn)
	})
}

// Writes is Requests without the reads. It includes the writes of Events.
func (o *Operator) Writes(namespaces ...string) []string {
	return slices.DeleteFunc(o.Requests(namespaces...), func(request string) bool { return strings.HasPrefix(request, "GET ") })
}

// AwaitEvent waits for an Event about obj that has the reason, and the text in its note.
func AwaitEvent(t testing.TB, c client.Client, obj client.Object, reason, text string) {
	t.Helper()
	Eventually(t, func(collect *assert.CollectT) {
		var events eventsv1.EventList
		require.NoError(collect, c.List(t.Context(), &events, client.InNamespace(obj.GetNamespace())))
		var notes string
		for _, e := range events.Items {
			if e.Regarding.UID == obj.GetUID() && e.Reason == reason {
				notes += e.Note + "\n"
			}
		}
		assert.Contains(collect, notes, text)
	})
}
