package names_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/names"
)

func TestGolden(t *testing.T) {
	type name struct {
		Rule, Call, Name string
		Reserve          int
		Input            []string
	}
	golden := proptest.Golden[struct {
		IDs []struct {
			Fields []string
			Text   string
		}
		Names, Qualified []name
		Kinds            []struct {
			Kind    string
			Limit   int
			Accepts []string
		}
	}](t)
	require.Positive(t, min(len(golden.IDs), len(golden.Names), len(golden.Qualified), len(golden.Kinds)))
	idOf := func(f []string) names.ID { return names.ID{Group: f[0], Kind: f[1], Namespace: f[2], Name: f[3]} }

	for _, v := range golden.IDs {
		assert.Equal(t, v.Text, idOf(v.Fields).String())
		assert.Equal(t, idOf(v.Fields), names.MustParseID(v.Text))
	}
	for _, v := range golden.Names {
		switch rule := rules[v.Rule].Reserve(v.Reserve); v.Call {
		case "Child":
			assert.Equal(t, v.Name, must(rule.Child(idOf(v.Input), v.Input[4:]...)))
		case "Join":
			assert.Equal(t, v.Name, must(rule.Join(v.Input...)))
		default:
			assert.Equal(t, v.Name, must(rule.Fit(v.Input[0])))
		}
	}
	for _, v := range golden.Qualified {
		assert.Equal(t, v.Name, must(names.QualifiedName(v.Input[0], v.Input[1:]...)))
	}
	for _, v := range golden.Kinds {
		rule := names.For(schema.ParseGroupKind(v.Kind))
		assert.Len(t, must(rule.Fit(strings.Repeat("a", 300))), v.Limit, v.Kind)
		for _, probe := range []string{"a", "1", "a.b", "A_b", "a:b"} {
			assert.Equal(t, slices.Contains(v.Accepts, probe), rule.Validate(probe) == nil, "%s %q", v.Kind, probe)
		}
	}
}
