package benchmarks

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/hashkey/karmada"
	"github.com/kinship/kinship/names"
)

const identities = 10_000_000

var (
	teams      = strings.Fields("payments search ml data mobile web infra ads growth billing")
	stages     = strings.Fields("prod staging dev qa")
	services   = strings.Fields("api auth cart checkout ingest ledger worker gateway frontend scheduler")
	components = strings.Fields("server proxy cron canary exporter")
	kinds      = strings.Fields("deployment service configmap secret job")
)

// identity returns a different binding for each i, such as payments-prod-7/api-server-12-deployment.
func identity(i int) names.ID {
	digit := func(base int) (d int) { d, i = i%base, i/base; return d }
	pick := func(words []string) string { return words[digit(len(words))] }
	namespace := fmt.Sprintf("%s-%s-%d", pick(teams), pick(stages), digit(25))
	service, component, kind := pick(services), pick(components), pick(kinds)
	return names.ID{Group: "work.karmada.io", Kind: "ResourceBinding", Namespace: namespace, Name: fmt.Sprintf("%s-%s-%d-%s", service, component, i, kind)}
}

// BenchmarkCollisions counts the pairs of identities that share a key.
func BenchmarkCollisions(b *testing.B) {
	for _, scheme := range []struct {
		name string
		key  func(names.ID) string
	}{
		{"Of", hashkey.Of},
		// With no room for a readable part, only the digest tells names apart.
		{"Child", func(id names.ID) string { name, _ := names.DNSLabel.Reserve(50).Child(id); return name }},
		{"Karmada", func(id names.ID) string { return karmada.V1_5_0.ReferenceKey(id.Namespace, id.Name) }},
	} {
		b.Run("key="+scheme.name, func(b *testing.B) {
			pairs := 0
			for b.Loop() {
				keys := make([]string, identities)
				for i := range keys {
					keys[i] = scheme.key(identity(i))
				}
				slices.Sort(keys)
				pairs = 0
				for i, first := 1, 0; i < len(keys); i++ {
					if keys[i] != keys[first] {
						first = i
					}
					pairs += i - first
				}
			}
			b.ReportMetric(float64(pairs), "pairs")
		})
	}
}
