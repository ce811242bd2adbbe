package immutable

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func object(t *testing.T, fields string) (obj map[string]any) {
	require.NoError(t, yaml.Unmarshal([]byte("{"+fields+"}"), &obj))
	return obj
}

func joined(paths [][]string) string {
	var fields []string
	for _, path := range paths {
		fields = append(fields, strings.Join(path, "."))
	}
	return strings.Join(fields, " ")
}

func TestAKindIsListedByGroupAndName(t *testing.T) {
	assert.True(t, Has(schema.GroupKind{Kind: "ConfigMap"}))
	assert.True(t, Has(schema.GroupKind{Group: "batch", Kind: "Job"}))
	assert.False(t, Has(schema.GroupKind{Group: "example.com", Kind: "Job"}))
}

func TestTheFieldImmutableFreezesOnlyAConfigMapOrSecret(t *testing.T) {
	for _, tc := range []struct{ kind, stored, want string }{
		{"ConfigMap", "immutable: false", ""},
		{"ConfigMap", "immutable: true", "immutable data binaryData"},
		{"Secret", "", "type"},
		{"Secret", "immutable: true", "type immutable data"},
		{"Secret.example.com", "immutable: true", ""},
	} {
		assert.Equal(t, tc.want, joined(Paths(schema.ParseGroupKind(tc.kind), object(t, tc.stored))), tc)
	}
}

func TestAFieldIsADependentOnlyWhileItsImmutableFieldChanges(t *testing.T) {
	const claim = "spec: {volumeClaimTemplates: [{metadata: {name: a}}]}"
	for _, tc := range []struct{ kind, stored, config, first string }{
		{"Secret", "type: kubernetes.io/tls", "", "data"},
		{"Secret", "type: Opaque", "type: kubernetes.io/tls", ""},
		{"Service", "spec: {clusterIP: None}", "spec: {type: NodePort}", "spec.type"},
		{"Service", "spec: {clusterIP: 10.0.0.1}", "spec: {clusterIP: None}", "spec.type"},
		{"Service", "spec: {clusterIP: 10.0.0.1}", "spec: {type: NodePort}", ""},
		{"StatefulSet.apps", "", claim, "spec.template.spec"},
		{"Job.batch", "", "spec: {backoffLimitPerIndex: 1}", "spec.maxFailedIndexes"},
		{"Job.batch", "spec: {podFailurePolicy: {}}", "", "spec.podReplacementPolicy"},
		{"Job.batch", "spec: {manualSelector: true}", "", "spec.manualSelector"},
	} {
		kind, stored, config := schema.ParseGroupKind(tc.kind), object(t, tc.stored), object(t, tc.config)
		first, _, _ := strings.Cut(joined(Dependents(kind, stored, config)), " ")
		assert.Equal(t, tc.first, first, tc)
		assert.Empty(t, Dependents(kind, config, config), tc)
	}
}
