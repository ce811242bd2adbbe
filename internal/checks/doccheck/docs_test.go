// Package doccheck keeps the manual true to the code.
package doccheck

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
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

// links returns the paths, from the repository's root, that text in the named page links to.
func links(page, text string) (paths []string) {
	for _, link := range matches(`\]\(([^):#]+)[)#]`, text) {
		paths = append(paths, path.Join(path.Dir(page), link))
	}
	return paths
}

// forReaders matches the code that a snippet may quote: the examples, and a public package's Examples.
var forReaders = regexp.MustCompile(`^examples/|/example\w*_test\.go$`)

// If a section links to Go files under examples/, its snippets are from those.
func TestGoInTheDocsIsFromCodeThatAReaderCanFind(t *testing.T) {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	source := map[string]string{}
	for name, text := range files(t, ".go") {
		if forReaders.MatchString(name) {
			source[name] = squeeze(text)
		}
	}
	for page, text := range files(t, ".md") {
		for _, section := range regexp.MustCompile(`(?m)^#+ `).Split(text, -1) {
			homes := slices.DeleteFunc(links(page, section), func(link string) bool { return source[link] == "" })
			where := strings.Join(homes, " or ")
			if len(homes) == 0 {
				homes, where = slices.Collect(maps.Keys(source)), "examples/ or an Example"
			}
			for _, block := range matches("(?s)```go\n(.*?)```", section) {
				quoted := slices.ContainsFunc(homes, func(name string) bool { return strings.Contains(source[name], squeeze(block)) })
				assert.True(t, quoted, "%s has code that is not in %s:\n%s", page, where, block)
			}
		}
	}
}

func TestLinksLeadToFiles(t *testing.T) {
	for page, text := range files(t, ".md") {
		for _, link := range links(page, text) {
			_, err := fs.Stat(root, link)
			assert.NoError(t, err, page)
		}
	}
}

func TestTheManualLinksToNoInternalCodeOrTest(t *testing.T) {
	for page, text := range files(t, ".md") {
		if page != "README.md" && path.Dir(page) != "docs" {
			continue
		}
		for _, link := range links(page, text) {
			assert.NotRegexp(t, `(^|/)internal(/|$)|_test\.go$`, link, "%s: put code to copy in an ordinary file under examples/", page)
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
