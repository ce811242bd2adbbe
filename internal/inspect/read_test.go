package inspect

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func TestEveryFormOfTheSampleReadsAlike(t *testing.T) {
	want, _, _ := inspect("")
	asJSON, err := yaml.ToJSON(sample)
	require.NoError(t, err)
	var list struct{ Items []json.RawMessage }
	require.NoError(t, json.Unmarshal(asJSON, &list))
	var documents, stream string
	for _, item := range list.Items {
		documents += "---\n# an object\n" + string(item) + "\n---\n"
		stream += string(item) + "\n"
	}
	for name, text := range map[string]string{"YAML": string(sample), "JSON": string(asJSON), "documents": documents, "stream": stream} {
		forms := []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "# before\n" + text + "\n# after\n"}
		if name != "stream" {
			forms = append(forms, "# saved by hand\n---\n\n---\n"+text+"\n---\n# again\n"+text+"\n---\n")
		}
		for i, form := range forms {
			stdout, stderr, _ := inspect(form, "-")
			assert.Equal(t, want, stdout+stderr, "%s, form %d", name, i)
		}
	}
}

func TestUnreadableInputNamesTheFileAndTheCause(t *testing.T) {
	file := filepath.Join(t.TempDir(), "in.yaml")
	const pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: p, namespace: a}\n"
	for text, cause := range map[string]string{
		pod + pod:                                `line 4 starts another object`,
		"# nothing\n":                            "it is empty",
		"\xff\xfek\x00":                          "not UTF-8",
		"NAME  READY\nweb   1/1\n":               "use kubectl get -o yaml",
		pod + "---\na: [":                        "document 2: error converting YAML",
		string(sample[:2000]):                    "document 1",
		"apiVersion: v1\nkind: List\nitems: [1]": "item 1: it is not a Kubernetes object",
		"apiVersion: v1\nkind: List\nitems: [{metadata: {name: p}}]": "item 1: it has no kind",
		"apiVersion: v1\nkind: Pod":                                  "no metadata.name",
		strings.Replace(pod, "Pod", "pod", 1):                        `"pod" is not a valid kind`,
		strings.Replace(pod, ": a}", ": A}", 1):                      `"A" is not a valid namespace`,
	} {
		t.Run(cause, func(t *testing.T) {
			require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
			stdout, stderr, exitCode := inspect("", file)
			assert.Empty(t, stdout)
			assert.Equal(t, 1, exitCode)
			assertLines(t, stderr, "inspect: "+file+": *"+cause+"*")
		})
	}
	_, stderr, exitCode := inspect("", file+".absent")
	assert.Equal(t, 1, exitCode)
	assert.Contains(t, stderr, "in.yaml.absent")
}

func idsOf(c *cluster) (ids []string) {
	for _, o := range c.objects {
		ids = append(ids, o.String())
	}
	return ids
}

func TestWhichObjectsAreRead(t *testing.T) {
	for name, tc := range map[string]struct {
		input string
		want  []string
	}{
		"the server's lists give their kind to their items": {
			`{"kind":"PodList","apiVersion":"v1","items":[{"metadata":{"namespace":"a","name":"p"}}]}
			 {"apiVersion":"apps/v1","items":[{"metadata":{"namespace":"a","name":"r"}}],"kind":"ReplicaSetList"}
			 {"kind":"PodList","apiVersion":"v1","items":null}`,
			[]string{"Pod/a/p", "ReplicaSet.apps/a/r"},
		},
		"an object may have items and a spec of any type": {
			`{"apiVersion":"x.io/v1","items":[1,[{}],{"a":2}],"kind":"Basket","metadata":{"name":"b"},"spec":{"names":[1]}}
			 {"apiVersion":"x.io/v1","items":{"a":[]},"kind":"Basket","metadata":{"name":"c"},"spec":3}`,
			[]string{"Basket.x.io/b", "Basket.x.io/c"},
		},
		"a workload in the retired group": {
			`{apiVersion: extensions/v1beta1, kind: DaemonSet, metadata: {namespace: a, name: d}}`, []string{"DaemonSet.apps/a/d"},
		},
		"only namespaced kinds go in default": {
			list(obj("Secret/s"), obj("Node/n"), obj("Fleet.x.io/f"), obj("App.x.io/one"), obj("App.x.io/a/two"),
				obj("ClusterRole.rbac.authorization.k8s.io/r"), obj("Retry.x.io/r").with("targetRef", web), obj("ClusterRetry.x.io/r").with("targetRef", web)),
			[]string{"Node/n", "Secret/default/s", "ClusterRole.rbac.authorization.k8s.io/r", "App.x.io/a/two", "App.x.io/default/one",
				"ClusterRetry.x.io/r", "Fleet.x.io/f", "Retry.x.io/default/r"},
		},
		"aliases within the limit": {
			"apiVersion: v1\nkind: Secret\nmetadata: {namespace: &n a, name: *n}", []string{"Secret/a/a"},
		},
		"text that only looks like many aliases": {
			"apiVersion: v1\nkind: Secret\nmetadata: {namespace: a, name: s}\ntext: |\n" + strings.Repeat("  x: [&a 1, *a]\n", 100),
			[]string{"Secret/a/s"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, err := read(strings.NewReader(tc.input), standardLimits)
			require.NoError(t, err)
			assert.Empty(t, cmp.Diff(tc.want, idsOf(c)))
		})
	}
}

var smallLimits = limits{yamlBytes: 1000, yamlValues: 100, jsonBytes: 100_000, fieldBytes: 5000, entries: 100, nesting: 2}

func TestJSONOverTheLimitForYAMLIsReadAlike(t *testing.T) {
	want, asJSON := idsOf(must(read(bytes.NewReader(sample), standardLimits))), string(must(yaml.ToJSON(sample)))
	c, err := read(strings.NewReader("\ufeff# saved\r\n"+asJSON+"\r\n"+asJSON), smallLimits)
	require.NoError(t, err)
	assert.Empty(t, cmp.Diff(want, idsOf(c)))

	for end := 1001; end < len(asJSON); end += 97 {
		_, err := read(strings.NewReader(asJSON[:end]), smallLimits)
		require.ErrorContains(t, err, "cut short", "after %d bytes", end)
	}
}

// endless repeats a text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at%len(e.text):])
	e.at += n
	return n, nil
}

func TestInputPastALimitIsRefusedWithoutReadingItAll(t *testing.T) {
	for name, tc := range map[string]struct{ start, rest, message string }{
		"YAML":         {"", "a: b\n", "over the limit for YAML*-o json"},
		"JSON":         {`{"kind":"x"`, `,"a":1`, "over the limit of * GiB*fewer kinds"},
		"one field":    {`{"spec":"`, "x", "a field is over the limit"},
		"objects":      {`{"items":[`, "{},", "over the limit of 100 objects*fewer kinds"},
		"nested Lists": {"", `{"items":[`, "nested over the limit of 2 deep*one List"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := read(io.MultiReader(strings.NewReader(tc.start), &endless{text: tc.rest}), smallLimits)
			require.Error(t, err)
			assertLines(t, err.Error()+"\n", "*"+tc.message+"*")
		})
	}
}

func TestYAMLThatWouldGrowPastALimitIsRefused(t *testing.T) {
	long := strings.Repeat("x", 100)
	for name, tc := range map[string]struct{ input, message string }{
		"many short values":  {"[" + strings.Repeat("1,", 101) + "]", "100 lines and commas"},
		"one anchor":         {"a: &a " + long + "\nb: [" + strings.Repeat("*a,", 11) + "]", "aliases"},
		"aliases of aliases": {"a: &a " + long + "\nb: &b [*a,*a]\na2: &a [*b,*b]\nb2: &b [*a,*a]\nc: [*b,*b]", "aliases"},
		"many documents":     {strings.Repeat("---\na: &a "+long+"\nb: [*a,*a,*a]\n", 3), "aliases"},
		"YAML after JSON":    {`{"a":1}` + "\na: &a " + long + "\nb: [" + strings.Repeat("*a,", 11) + "]", "aliases"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := read(strings.NewReader(tc.input), smallLimits)
			assert.ErrorContains(t, err, tc.message)
		})
	}
}
