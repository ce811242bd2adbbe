package fidelity

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/childrentest"
)

// A probe makes requests of one side, and notes what it sees.
type probe struct {
	client.Client
	notes []string
}

func (p *probe) note(what string, seen ...any) {
	p.notes = append(p.notes, what+": "+strings.TrimSpace(fmt.Sprintln(seen...)))
}

// alike runs try on the real control plane and on a new Cluster, and compares the notes.
func alike(t *testing.T, try func(*probe)) {
	t.Helper()
	actual, model := &probe{Client: admin}, &probe{Client: childrentest.New(admin.Scheme(), definitions...)}
	try(actual)
	try(model)
	require.NotEmpty(t, actual.notes)
	require.Len(t, model.notes, len(actual.notes))
	for i, note := range actual.notes {
		if note != model.notes[i] {
			t.Errorf("\nreal:    %s\nCluster: %s", note, model.notes[i])
		}
	}
}

func mergePatch(data string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(data)) }

// A sample is an entry of testdata/kinds.yaml.
type sample struct {
	Object *unstructured.Unstructured
	Edit   runtime.RawExtension
	Since  string
}

func samples(t *testing.T) (all []sample) {
	require.NoError(t, yaml.Unmarshal(must(os.ReadFile("testdata/kinds.yaml")), &all))
	return all
}

// in returns the sample's object with a name that no other namespace's has, since its kind may be cluster-scoped.
func (s sample) in(namespace string) *unstructured.Unstructured {
	u := s.Object.DeepCopy()
	u.SetName(namespace + "-a")
	if must(admin.IsObjectNamespaced(u)) {
		u.SetNamespace(namespace)
	}
	return u
}
