// Package proptest holds the generators and checks that the property tests share.
package proptest

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
)

// Main runs a package's tests with a fixed seed and 300 checks of each property.
// These are only defaults: m.Run parses the command line afterwards, so -rapid.seed
// and -rapid.checks override them. -rapid.seed=0 picks a random seed.
func Main(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "20261225", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// Golden decodes a package's testdata/golden.json.
func Golden[T any](t *testing.T) T {
	t.Helper()
	return Vectors[T](t, "golden.json")
}

// Vectors decodes a JSON file in a package's testdata.
func Vectors[T any](t *testing.T, file string) (vectors T) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", file))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &vectors))
	return vectors
}

// Equal stops the test with a diff unless got equals want.
func Equal[T any](t require.TestingT, want, got T, what ...any) {
	if h, ok := t.(interface{ Helper() }); ok {
		h.Helper()
	}
	if diff := cmp.Diff(want, got, cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
		require.Fail(t, "-want +got:\n"+diff, what...)
	}
}
