package explain_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/kinship/kinship/children/internal/explain"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

func object(t *testing.T, fields string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte("{apiVersion: v1, "+fields+"}"), obj))
	return obj
}

func TestAMessageIsForTheUser(t *testing.T) {
	us, them := names.MustParseID("Pod/home/us"), names.MustParseID("Pod/home/them")
	for says, err := range map[string]error{
		"^a: b; c$":                  fmt.Errorf("a: %w; %w", explain.Advise(errors.New("b"), "see %s", "Go"), explain.Advise(errors.New("c"), "or this")),
		"copy of .*them":             &hashkey.ConflictError{Verdict: hashkey.Cloned, Claimant: us, Holder: them},
		"another controller":         &hashkey.ConflictError{Verdict: hashkey.Foreign, Claimant: us, Holder: us},
		"marks don't show":           &hashkey.ConflictError{Verdict: hashkey.Damaged, Claimant: us},
		"^its record can't be read;": errors.Join(&hashkey.ConflictError{}, explain.ErrIllegible),
	} {
		assert.Regexp(t, says, explain.Message(err))
	}
}

func TestCutKeepsBothEndsAndWholeRunes(t *testing.T) {
	text := "start" + strings.Repeat("世", 50) + "end"
	assert.Equal(t, text, explain.Cut(text, len(text)))
	for limit := 20; limit < len(text); limit++ {
		cut := explain.Cut(text, limit)
		assert.Regexp(t, `^start世* \.\.\. 世*end$`, cut)
		assert.True(t, len(cut) <= limit && utf8.ValidString(cut), cut)
	}
}

func TestListCountsWhatIsBeyondTen(t *testing.T) {
	assert.Equal(t, "a, b, c, d, e, f, g, h, i, j and 2 more", explain.List(strings.Split("abcdefghijkl", "")))
}

func TestScrubHidesValuesAndNothingElse(t *testing.T) {
	for name, c := range map[string]struct{ object, refusal, want string }{
		"a short value":          {`kind: Pod, env: [{name: N, value: "1"}]`, `1 of 10 is "1"`, `1 of 10 is [hidden]`},
		"an empty value":         {`kind: Secret, data: {k: ""}`, `"" is bad`, `"" is bad`},
		"a number":               {`kind: Pod, env: [{name: PORT, value: 54321}]`, `PORT got 54321`, `PORT got [hidden]`},
		"a value within another": {`kind: Secret, stringData: {a: pass, b: password}`, `password`, `[hidden]`},
		"JSON's escapes":         {`kind: Secret, stringData: {a: "a<b>c"}`, `"a\u003cb\u003ec"`, `"[hidden]"`},
		"a trailing newline":     {`kind: Secret, data: {a: aHVudGVyCg==}`, `hunter is weak`, `[hidden] is weak`},
		"a reference":            {`kind: Pod, env: [{name: A, valueFrom: {secretKeyRef: {key: token}}}]`, `no token`, `no token`},
		"a ConfigMap":            {`kind: ConfigMap, data: {a: plain}`, `plain`, `plain`},
		"a pointer and a port":   {`kind: Pod`, `(0xc000123456) read tcp 10.0.0.1:4321->10.0.0.2:443`, `() read tcp 10.0.0.2:443`},
	} {
		refusal := apierrors.NewBadRequest(c.refusal)
		err := explain.Scrub(fmt.Errorf("refused: %w", refusal), nil, object(t, c.object))
		assert.EqualError(t, err, "refused: "+c.want, name)
		assert.ErrorIs(t, err, refusal, name)
	}
}

func TestScrubSortsCausesAndDropsTheirDumps(t *testing.T) {
	a, b := field.Invalid(field.NewPath("a"), map[string]string{"k": "hunter"}, "is immutable"), field.Required(field.NewPath("b"), "")
	for _, causes := range []field.ErrorList{{a, b}, {b, a, b}} {
		assert.EqualError(t, explain.Scrub(apierrors.NewInvalid(schema.GroupKind{Kind: "Job"}, "j", causes)),
			`Job "j" is invalid: a: Invalid value: is immutable, b: Required value`)
	}
}

func TestReadinessSaysWhatTheConditionsShow(t *testing.T) {
	for conditions, want := range map[string]string{
		`null`:      "it is not ready yet",
		`"garbage"`: "it is not ready yet",
		`[{type: B, status: "False", reason: R}, {type: A, status: "True"}]`:               "it is not ready yet; A is True; B is False: R",
		`[{type: A, status: "True"}, {type: Stalled, status: "True", message: no hunter}]`: "it has stalled: Stalled is True: no [hidden]",
	} {
		message, stalled := explain.Readiness(object(t, "kind: Pod, env: [{value: hunter}], status: {conditions: "+conditions+"}"))
		assert.Equal(t, want, message)
		assert.Equal(t, strings.Contains(want, "stalled"), stalled, want)
	}
}

func TestAChildWithNoFinalizerIsJustBeingDeleted(t *testing.T) {
	assert.Equal(t, "it is being deleted", explain.Going(object(t, `kind: Pod, metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`)))
}
