package inspect

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	sample  = must(os.ReadFile("../../examples/inspect/shop.yaml"))
	example = Command{Name: "inspect", Sample: sample, SampleName: "shop.yaml"}
)

func inspect(stdin string, args ...string) (stdout, stderr string, exitCode int) {
	var out, errs bytes.Buffer
	exitCode = example.Run(args, strings.NewReader(stdin), &out, &errs)
	return out.String(), errs.String(), exitCode
}

// assertLines compares output with patterns, in which * stands for anything and | for a column's gap.
func assertLines(t *testing.T, output string, patterns ...string) {
	t.Helper()
	lines := slices.Collect(strings.Lines(output))
	require.Len(t, lines, len(patterns), output)
	for i, pattern := range patterns {
		assert.Regexp(t, "^"+strings.NewReplacer(`\*`, ".*", `\|`, "  +").Replace(regexp.QuoteMeta(pattern))+"\n$", lines[i])
	}
}

func TestWrongArgumentsGetTheUsage(t *testing.T) {
	for name, args := range map[string][]string{
		"help":                  {"--help"},
		"an unknown flag":       {"-x"},
		"two files":             {"a", "b"},
		"an empty file name":    {""},
		"a flag after the file": {"a", "-check"},
		"both modes":            {"-check", "-object", "Pod/a/p"},
		"no ID":                 {"-object"},
		"an empty ID":           {"-object", ""},
		"only a name":           {"-object", "web"},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, exitCode := inspect("", args...)
			assert.Empty(t, stdout)
			assert.Contains(t, stderr, "usage: inspect [-object")
			assert.Equal(t, 2, exitCode)
		})
	}
}

func TestWithoutASampleStandardInputIsRead(t *testing.T) {
	var stdout, stderr bytes.Buffer
	assert.Equal(t, 1, Command{Name: "kubectl kinship"}.Run([]string{"-check"}, bytes.NewReader(sample), &stdout, &stderr))
	want, _, _ := inspect("", "-check")
	assert.Equal(t, want, stdout.String())
	assertLines(t, stderr.String(), "kubectl kinship: standard input: can't tell *")
}

func TestNobodyIsLeftWaitingAtATerminal(t *testing.T) {
	device := must(os.Open(os.DevNull))
	defer func() { assert.NoError(t, device.Close()) }()
	var stderr bytes.Buffer
	assert.Equal(t, 2, Command{Name: "kubectl kinship"}.Run(nil, device, io.Discard, &stderr))
	assertLines(t, stderr.String(), "kubectl kinship: *kubectl get all -o json * kubectl kinship -check", "usage: kubectl kinship [*")
}

func TestAskingForHelpIsNoError(t *testing.T) {
	var stdout bytes.Buffer
	assert.Zero(t, Command{Name: "kin", Help: "Some help.\n"}.Run([]string{"--help"}, nil, &stdout, io.Discard))
	assertLines(t, stdout.String(), "usage: kin [*", "", "Some help.")
}

func TestAFailedWriteIsAnError(t *testing.T) {
	r, closed := io.Pipe()
	require.NoError(t, r.Close())
	var stderr bytes.Buffer
	assert.Equal(t, 1, example.Run([]string{"-object", "Pod/shop/debug"}, nil, closed, &stderr))
	assert.Contains(t, stderr.String(), "closed pipe")
}

func TestNoControlCharacterReachesTheTerminal(t *testing.T) {
	const evil = "\x1b[2J\r\nforged\t\u009b\u202e\a"
	clean := list(
		obj("Deployment.apps/a/web").deleted("example.com/hold"),
		obj("Pod/a/p").controlledBy("Deployment.apps/a/web").stamped("example.com/owner", "App.example.com/a/absent"),
		obj("Pod/a/lost").controlledBy("ReplicaSet.apps/a/absent"),
		obj("Secret/a/copy").stamped("example.com/owner", "Deployment.apps/a/web").renamed("copied"),
		obj(hpa+"a/one").with("scaleTargetRef", web), obj(hpa+"a/two").with("scaleTargetRef", web),
	)
	runs := [][]string{{evil}, {"-" + evil}, {"-object", evil}, {"a", evil}}
	inputs := []string{"--- " + evil, "a: *" + evil, evil}
	// Each string of the input is poisoned in turn, and then everywhere that it occurs.
	encoded := strings.Trim(string(must(json.Marshal(evil))), `"`)
	for _, at := range regexp.MustCompile(`"[^"]+"`).FindAllStringIndex(clean, -1) {
		text := clean[at[0]:at[1]]
		poisoned := text[:len(text)-1] + encoded + `"`
		inputs = append(inputs, clean[:at[0]]+poisoned+clean[at[1]:], strings.ReplaceAll(clean, text, poisoned))
	}
	escaped := 0
	try := func(input string, args ...string) {
		stdout, stderr, _ := inspect(input, args...)
		for line := range strings.Lines(stdout + stderr) {
			unprintable := strings.ContainsFunc(strings.TrimSuffix(line, "\n"), func(r rune) bool { return !strconv.IsPrint(r) })
			require.False(t, unprintable || strings.HasPrefix(line, "forged"), "%q printed %q", args, line)
			escaped += strings.Count(line, `\x1b`)
		}
	}
	for _, args := range runs {
		try("", args...)
	}
	for _, input := range inputs {
		try(input, "-")
		try(input, "-check", "-")
		try(input, "-object", "Deployment.apps/a/web", "-")
		try(input, "-object", "Pod/a/p", "-")
	}
	assert.Greater(t, escaped, 20, "the text is shown, escaped")
}
