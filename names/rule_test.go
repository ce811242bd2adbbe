package names_test

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/validation/path"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/names"
)

// reference is a rule beside apimachinery's own validator for it.
type reference struct {
	names.Rule
	limit    int
	validate func(string) []string
}

var rules = map[string]reference{
	"Subdomain":   {names.Subdomain, 253, validation.IsDNS1123Subdomain},
	"DNSLabel":    {names.DNSLabel, 63, validation.IsDNS1123Label},
	"LabelValue":  {names.LabelValue, 63, validation.IsValidLabelValue},
	"PortName":    {names.PortName, 15, validation.IsValidPortName},
	"Service":     {names.Service, 63, validation.IsDNS1035Label},
	"Deployment":  {names.Deployment, 253, validDeployment},
	"StatefulSet": {names.StatefulSet, 52, validation.IsDNS1123Label},
	"DaemonSet":   {names.DaemonSet, 242, validation.IsDNS1123Subdomain},
	"Job":         {names.Job, 63, validation.IsDNS1123Subdomain},
	"CronJob":     {names.CronJob, 52, validation.IsDNS1123Subdomain},
	"Lease":       {names.For(schema.ParseGroupKind("LeaseCandidate.coordination.k8s.io")), 253, validation.IsConfigMapKey},
	"Role": {names.For(schema.ParseGroupKind("Role.rbac.authorization.k8s.io")), 253, func(name string) []string {
		if name == "" || !utf8.ValidString(name) {
			return []string{"not a name"}
		}
		return path.IsValidPathSegmentName(name)
	}},
}

// validDeployment also checks the ReplicaSet's name, for every length of hash.
func validDeployment(name string) []string {
	problems := validation.IsDNS1123Subdomain(name)
	for n := 1; n <= 10; n++ {
		problems = append(problems, validation.IsDNS1123Subdomain(name[:min(len(name), 252-n)]+"-"+strings.Repeat("5", n))...)
	}
	return problems
}

func (r reference) accepts(name string) bool {
	return len(name) <= r.limit && len(r.validate(name)) == 0
}

func anyRule() *rapid.Generator[reference] {
	return rapid.Map(rapid.SampledFrom(slices.Sorted(maps.Keys(rules))), func(name string) reference { return rules[name] })
}

func must(name string, err error) string {
	if err != nil {
		panic(err)
	}
	return name
}

func TestValidateAgreesWithApimachineryOnEveryShortName(t *testing.T) {
	all := []string{""}
	for i := 0; len(all[i]) < 4; i++ {
		for _, c := range "aA0-._%" {
			all = append(all, all[i]+string(c))
		}
	}
	for ruleName, r := range rules {
		for _, name := range all {
			require.Equal(t, r.accepts(name), r.Validate(name) == nil, "%s %q", ruleName, name)
		}
		assert.NoError(t, r.Validate(strings.Repeat("a", r.limit)))
		assert.ErrorIs(t, r.Validate(strings.Repeat("a", r.limit+1)), names.ErrInvalid)
	}
}

func TestDeploymentNameHasNoDotWhereItIsCut(t *testing.T) {
	for length := 238; length <= 253; length++ {
		for at := 236; at < length-1; at++ {
			name := strings.Repeat("a", at) + "." + strings.Repeat("b", length-at-1)
			require.Equal(t, rules["Deployment"].accepts(name), names.Deployment.Validate(name) == nil, "dot at %d of %d", at+1, length)
		}
	}
}

// checkResults holds for any rule and any input.
func checkResults(t require.TestingT, r reference, reserve int, a, b string) {
	require.Equal(t, r.accepts(a), r.Validate(a) == nil)
	rule := r.Reserve(reserve)
	child, err := rule.Child(names.ID{Kind: "Widget", Name: a + "w"}, b)
	if r.limit-reserve < 13 {
		require.ErrorIs(t, err, names.ErrInvalid)
		return
	}
	require.NoError(t, err)
	joined, fit := must(rule.Join(a, b)), must(rule.Fit(a))
	for _, name := range []string{child, joined, fit} {
		require.True(t, r.accepts(name), "%q", name)
		require.LessOrEqual(t, len(name), r.limit-reserve)
		require.Equal(t, name, must(rule.Fit(name)))
	}
	require.Regexp(t, `(^|-)[a-p][a-z2-7]{12}$`, child)
	require.Equal(t, rule.Validate(a) == nil, fit == a)
	require.Empty(t, validation.IsQualifiedName(must(names.QualifiedName("example.com", a))))
	require.Empty(t, validation.IsQualifiedName(must(names.QualifiedName("example.com", a, b))))
}

func TestEveryResultIsValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := anyRule().Draw(t, "rule")
		checkResults(t, r, rapid.IntRange(0, r.limit).Draw(t, "reserve"), proptest.Text().Draw(t, "a"), proptest.Text().Draw(t, "b"))
	})
}

func FuzzNames(f *testing.F) {
	f.Add(uint8(0), "system:Node-Proxier", "管理员")
	f.Add(uint8(48), "7", strings.Repeat("ab.", 90))
	f.Fuzz(func(t *testing.T, reserve uint8, a, b string) {
		for _, r := range rules {
			checkResults(t, r, int(reserve), a, b)
		}
	})
}

func TestDistinctInputsGiveDistinctNames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := anyRule().Draw(t, "rule")
		a := rapid.SliceOfN(proptest.Text(), 1, 4).Draw(t, "parts")
		b := proptest.NearMiss(a).Draw(t, "near")
		require.NotEqual(t, must(r.Join(a...)), must(r.Join(b...)))
		require.NotEqual(t, must(r.Join(a...)), must(r.Join(append(a, "")...)))
		require.NotEqual(t, must(r.Child(web, a...)), must(r.Child(web, b...)))
		require.NotEqual(t, must(names.QualifiedName("example.com", a...)), must(names.QualifiedName("example.com", b...)))
		require.Equal(t, a[0] == b[0], must(r.Fit(a[0])) == must(r.Fit(b[0])))

		parent := proptest.ID().Draw(t, "parent")
		require.NotEqual(t, must(r.Child(parent)), must(r.Child(proptest.NearID(parent).Draw(t, "other"))))
	})
}

func widget(name string) names.ID { return names.ID{Group: "a.example", Kind: "Widget", Name: name} }

func TestNamesThatReadAlikeDiffer(t *testing.T) {
	long, other := strings.Repeat("a", 70), widget("w")
	other.Group = "b.example"
	for fault, pair := range map[string][2]string{
		"the cut removes the difference": {must(names.DNSLabel.Child(widget(long + "-one"))), must(names.DNSLabel.Child(widget(long + "-two")))},
		"the boundary moves":             {must(names.DNSLabel.Join("red-fox", "den")), must(names.DNSLabel.Join("red", "fox-den"))},
		"cleaning removes the dot":       {must(names.Service.Child(widget("model-2.1"))), must(names.Service.Child(widget("model-2-1")))},
		"only the group differs":         {must(names.Service.Child(widget("w"))), must(names.Service.Child(other))},
	} {
		assert.NotEqual(t, pair[0], pair[1], fault)
		assert.Equal(t, pair[0][:len(pair[0])-13], pair[1][:len(pair[1])-13], fault)
	}
}

func TestEveryCutPositionIsValidOrAnError(t *testing.T) {
	for limit := 1; limit <= 63; limit++ {
		checkResults(t, rules["Job"], 63-limit, "shop", strings.Repeat("ab.", 30)+"z")
	}
}

func TestStatefulSetLeavesRoomForItsRevisionAndTheCaller(t *testing.T) {
	assert.Len(t, must(names.StatefulSet.Fit(strings.Repeat("a", 55))), 52)
	assert.Len(t, must(names.StatefulSet.Reserve(3).Reserve(4).Fit(strings.Repeat("a", 50))), 45)
}

func TestReservingElevenKeepsADeploymentWithinWhatOlderServersRun(t *testing.T) {
	assert.Len(t, must(names.Deployment.Reserve(11).Fit(strings.Repeat("a", 243))), 242)
}

func TestFitLeavesAValidNameAlone(t *testing.T) {
	assert.Equal(t, "secret-tls", must(names.DNSLabel.Fit("secret-tls")))
	assert.Zero(t, testing.AllocsPerRun(10, func() { must(names.Subdomain.Fit("secret.tls")) }))
}

func TestResultsStayReadable(t *testing.T) {
	for input, stem := range map[string]string{
		"system:controller:job": "system-controller-job",
		"7seas":                 "x7seas",
		"Ünïcode-Rôle":          "unicode-role",
		"U\u0308ni":             "uni",
		"管理员":                   "widget",
		"--a..b__":              "a-b",
	} {
		assert.Regexp(t, "^"+stem+"-metrics-[a-z2-7]{13}$", must(names.Service.Child(widget(input), "metrics")))
	}
}

func TestBadInputNamesTheCause(t *testing.T) {
	second := func(_ string, err error) error { return err }
	for _, c := range []struct {
		cause string
		err   error
	}{
		{"zero Rule", names.Rule{}.Validate("a")},
		{"zero Rule", second(names.Rule{}.Fit("a"))},
		{"reserve is negative", second(names.Service.Reserve(-1).Join("a"))},
		{"limit of 12 has no room", second(names.Service.Reserve(51).Fit("A"))},
		{"past its limit", names.LabelValue.Reserve(math.MaxInt).Validate("")},
		{"needs a kind and a name", second(names.Service.Child(names.ID{Name: "web"}))},
		{"needs a kind and a name", second(names.Service.Child(names.ID{Kind: "Pod"}))},
		{"no parts", second(names.QualifiedName("example.com"))},
		{`prefix "": it is empty`, second(names.QualifiedName("", "a"))},
		{"upper-case 'E'", second(names.QualifiedName("Example.com", "a"))},
		{`"a\nb": '\n' is not allowed`, names.Subdomain.Validate("a\nb")},
		{`"...: it is 1000000 bytes long`, names.Subdomain.Validate(strings.Repeat("a", 1e6))},
	} {
		require.ErrorIs(t, c.err, names.ErrInvalid, c.cause)
		assert.ErrorContains(t, c.err, c.cause)
	}
	assert.Equal(t, "example.com/a", must(names.QualifiedName("example.com/", "a")))
}

func TestForGivesTheExportedRules(t *testing.T) {
	for kind, want := range map[string]names.Rule{
		"Namespace": names.DNSLabel, "Service": names.Service, "Deployment.apps": names.Deployment,
		"StatefulSet.apps": names.StatefulSet, "DaemonSet.apps": names.DaemonSet, "Job.batch": names.Job,
		"CronJob.batch": names.CronJob, "Widget.example.com": names.Subdomain, "": names.Subdomain,
	} {
		assert.Equal(t, want, names.For(schema.ParseGroupKind(kind)), kind)
	}
}
