package fields_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kinship/kinship/children/internal/fields"
)

func TestChangedNamesTheFieldsThatDiffer(t *testing.T) {
	parse := func(text string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte("{apiVersion: v1, kind: Pod, "+text+"}"), obj))
		return obj
	}
	for _, c := range []struct {
		before, after string
		want          []string
	}{
		{`metadata: {name: a, resourceVersion: "1"}`, `metadata: {name: a, resourceVersion: "2", generation: 2}, status: {a: 1}`, nil},
		{`spec: {b: 1, c: 1, d: 1}`, `spec: {a: {x: 1}, b: 2, d: 1}`, []string{".spec.a.x", ".spec.b", ".spec.c"}},
		{`list: [{a: 1}, {a: 1}]`, `list: [{a: 1}, {a: 2}]`, []string{".list[1].a"}},
		{`list: [1]`, `list: [1, 2]`, []string{".list"}},
		{`spec: {a: 1}`, `spec: {a: {}}`, []string{".spec.a"}},
	} {
		before, after := parse(c.before), parse(c.after)
		assert.Equal(t, c.want, fields.Changed(before, after), c.after)
		assert.Equal(t, parse(c.after), after, "it leaves its arguments alone")
	}
}
