// Package doccheck keeps the manual true to the code.
package doccheck

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	kinlabels "github.com/kinship/kinship/labels"
)

var root = os.DirFS("../../..")

// files returns the text of each file with the extension, outside hidden folders.
func files(t *testing.T, extension string) map[string]string {
	found := map[string]string{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err == nil && path.Ext(name) == extension {
			var data []byte
			data, err = fs.ReadFile(root, name)
			found[name] = strings.ReplaceAll(string(data), "\r\n", "\n")
		}
		return err
	}))
	require.NotEmpty(t, found)
	return found
}

func matches(pattern, text string) (groups []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, m[1])
	}
	return groups
}

func TestGoInTheDocsIsFromCompiledCode(t *testing.T) {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	var source strings.Builder
	for _, text := range files(t, ".go") {
		source.WriteString(squeeze(text))
	}
	for name, text := range files(t, ".md") {
		for _, block := range matches("(?s)```go\n(.*?)```", text) {
			assert.True(t, strings.Contains(source.String(), squeeze(block)), "%s has code that no Go file has:\n%s", name, block)
		}
	}
}

func TestLinksLeadToFiles(t *testing.T) {
	for name, text := range files(t, ".md") {
		for _, link := range matches(`\]\(([^):#]+)[)#]`, text) {
			_, err := fs.Stat(root, path.Join(path.Dir(name), link))
			assert.NoError(t, err, name)
		}
	}
}

func TestInheritFollowsTheListsThatTheManualLinksTo(t *testing.T) {
	source := files(t, ".go")
	for file, kept := range map[string]int{"labels/bookkeeping.go": 0, "labels/settings.go": 1} {
		keys := matches(`(?m)^\t"(.*)",$`, source[file])
		require.NotEmpty(t, keys)
		for _, key := range keys {
			assert.Len(t, kinlabels.Inherit(map[string]string{strings.Replace(key, "*", "x", 1): ""}), kept, key)
		}
	}
}
