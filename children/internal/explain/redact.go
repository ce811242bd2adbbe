package explain

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/kinds"
)

// reworded is an error with another text.
type reworded struct {
	error
	text string
}

func (r *reworded) Error() string { return r.text }
func (r *reworded) Unwrap() error { return r.error }

// Hide returns a caller's error without the values that the objects hold in a Secret or in env.
func Hide(err error, objs ...client.Object) error {
	return &reworded{err, redact(err.Error(), secretsIn(objs...))}
}

// Scrub does as Hide for the server's refusals within err. It also makes their text the same on each try.
func Scrub(err error, objs ...client.Object) error {
	text := err.Error()
	walk(err, func(err error) {
		if refusal, ok := err.(*apierrors.StatusError); ok { //nolint:errorlint // walk unwraps
			text = strings.Replace(text, refusal.Error(), redact(withoutDumps(refusal.ErrStatus), secretsIn(objs...)), 1)
		}
	})
	return &reworded{err, fleeting.ReplaceAllString(text, "")}
}

var (
	// dump matches a struct, map or list in a field's error, with or without a Go type before it. If the server
	// can't decode a patched object, it prints all of that in quotes.
	dump = regexp.MustCompile(`(?s)^(\w+ value): (?:[\w.&*]*[{\[(].*[}\])]|"\{.*\}")(: |$)`)
	// mistyped matches the value that the server prints if an apply doesn't fit the schema.
	mistyped = regexp.MustCompile(`(: expected [\w ()]+), got .*`)
	// fleeting matches the address of a pointer, the local end of a connection, the place of an error in whichever
	// value was decoded first, and the UID that a refused object would have had.
	fleeting = regexp.MustCompile(`\b0x[0-9a-f]{9,}|\S+:\d+->| at input byte \d+|: must be '[0-9a-f-]{36}'`)
)

// withoutDumps returns a refusal's message with its causes in order, and without the structures that they print.
func withoutDumps(status metav1.Status) string {
	const verdict = " is invalid: "
	subject, _, ok := strings.Cut(status.Message, verdict)
	if !ok || status.Details == nil || len(status.Details.Causes) == 0 {
		return mistyped.ReplaceAllString(status.Message, "$1")
	}
	var causes []string
	for _, cause := range status.Details.Causes {
		// A diff may follow, which breaks a long value into pieces.
		text, _, _ := strings.Cut(dump.ReplaceAllString(cause.Message, "$1$2"), "\n")
		causes = append(causes, strings.TrimPrefix(cause.Field+": "+text, ": "))
	}
	slices.Sort(causes)
	return subject + verdict + strings.Join(slices.Compact(causes), ", ")
}

// redact replaces each value, in the forms in which a server or a library prints it.
func redact(text string, values []string) string {
	const hidden, tooCommon = "[hidden]", 3
	var pairs []string
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	for _, value := range values {
		asJSON, _ := json.Marshal(value)
		for _, quoted := range []string{strconv.Quote(value), string(asJSON), "'" + value + "'"} {
			if len(value) > tooCommon {
				pairs = append(pairs, quoted[1:len(quoted)-1], hidden)
			} else if value != "" { // so short a text occurs in most messages by chance
				pairs = append(pairs, quoted, hidden)
			}
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// secretsIn returns the values of each Secret, and of env in each object. An object may be nil.
func secretsIn(objs ...client.Object) (values []string) {
	var collect func(part any, isSecret bool)
	collect = func(part any, isSecret bool) {
		switch part := part.(type) {
		case nil:
		case map[string]any:
			for key, field := range part {
				if !isSecret || key != "name" && key != "valueFrom" {
					_, isText := field.(string) // as in a label
					collect(field, isSecret || key == "env" && !isText)
				}
			}
		case []any:
			for _, item := range part {
				collect(item, isSecret)
			}
		default:
			if isSecret {
				values = append(values, fmt.Sprint(part))
			}
		}
	}
	for _, obj := range objs {
		if kinds.IsNil(obj) {
			continue
		}
		content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		collect(content, false)
		if _, typed := obj.(*corev1.Secret); !typed && obj.GetObjectKind().GroupVersionKind().GroupKind() != kinds.Secret {
			continue
		}
		for _, key := range []string{"data", "stringData"} {
			data, _ := content[key].(map[string]any)
			for _, value := range data {
				text := fmt.Sprint(value)
				decoded, _ := base64.StdEncoding.DecodeString(text)
				if key == "stringData" {
					decoded, text = []byte(text), base64.StdEncoding.EncodeToString([]byte(text))
				}
				values = append(values, text, string(decoded), strings.TrimSpace(string(decoded)))
			}
		}
	}
	return values
}
