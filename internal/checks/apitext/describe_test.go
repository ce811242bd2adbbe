package main

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
)

func TestEverythingThatAUserCanDependOnHasALine(t *testing.T) {
	packages, err := load([]string{"./testdata/sample"})
	require.NoError(t, err)
	require.Len(t, packages, 1)
	want := []string{
		"package github.com/kinship/kinship/internal/checks/apitext/testdata/sample",
		"type Alias = io.Reader",
		"var Default Mode",
		"type List[T any] struct",
		"field List.Closer io.Closer // embedded",
		"field List.Items []T",
		"method (*List) Add(item T)",
		"method (List) Close() error",
		"type Mode int",
		"func New[T any](opts ...Option) (*List[T], error)",
		"const Off Mode = 0",
		"const On Mode = 1",
		"type Option interface // sealed",
		"method (Option) Name() string",
		"type Point struct // comparable",
		`field Point.X int // json:"x"`,
		"method (*Point) Move(int)",
		"method (Point) Norm() int",
	}
	if diff := cmp.Diff(want, describe(packages[0])); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
