package children_test

import (
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/children"
)

// logged runs a pass, and returns the lines of its log too.
func (w *world) logged(want ...children.Child) (lines []string, _ children.Report, _ error) {
	log := funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{Verbosity: 10})
	w.requests = nil
	report, err := w.set.Sync(logr.NewContext(w.t.Context(), log), w.owner, want...)
	return lines, report, err
}

func TestEachWriteIsLoggedWithItsPathsAndNoValue(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		first, second := strs{"same": "value-0", "v": "value-1"}, strs{"same": "value-0", "v": "value-2"}
		for _, step := range []struct {
			want []children.Child
			says string
		}{
			{[]children.Child{child("away", "a", first)}, `Created child.*ConfigMap/away/a`},
			{[]children.Child{child("away", "a", first)}, `^$`},
			{[]children.Child{child("away", "a", second)}, `Updated child.*ConfigMap/away/a.*"\.data\.v"`},
			{nil, `Deleted child.*ConfigMap/away/a`},
			{nil, `^$`},
		} {
			lines, _, err := w.logged(step.want...)
			require.NoError(t, err)
			assert.Len(t, lines, len(w.writes()), w.writes())
			assert.Regexp(t, step.says, strings.Join(lines, "\n"))
			assert.NotRegexp(t, `value-|same|resourceVersion|managedFields`, strings.Join(lines, "\n"))
		}
	})
}

func TestAWriteThatFailsIsNotLogged(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		w.sync(child("home", "a", v1), child("away", "old", v1))
		w.before = func(request string) error {
			if strings.Contains(request, "ConfigMap/") {
				return assert.AnError
			}
			return nil
		}
		lines, report, _ := w.logged(child("home", "a", v2), child("home", "b", v1))
		assert.Equal(t, []string{"Failed a", "Failed b", "Failed old"}, reasons(report))
		assert.Empty(t, lines)
	})
}

func TestRevertedIsOnlyForAnotherWritersChangeThatAnApplyUndoes(t *testing.T) {
	const one, two = "b25l", "dHdv" // valid in a Secret too
	type maker func(value string, opts ...children.Option) children.Child
	edit := func(merge string) func(*world, string, maker) children.Child {
		return func(w *world, id string, child maker) children.Child {
			w.sync(child(one))
			w.patchAsUser(objectNamed(id), merge)
			return child(one)
		}
	}
	for name, c := range map[string]struct {
		prepare func(w *world, id string, child maker) children.Child
		says    string
	}{
		"a field is changed":    {edit(`{"data":{"v":"dHdv","theirs":"dHdv"}}`), `by user to \.data\.v\b`},
		"a label is removed":    {edit(`{"metadata":{"labels":{"tier":null}}}`), `another writer to \.metadata\.labels\.tier`},
		"a field is removed":    {edit(`{"data":{"v":null}}`), `another writer to \.data\.v\b`},
		"the marks are removed": {edit(`{"metadata":{"ownerReferences":null,"labels":{"example.com/owner":null}}}`), ""},
		"the config changes":    {func(w *world, _ string, child maker) children.Child { w.sync(child(one)); return child(two) }, ""},
		"an option changes": {func(w *world, _ string, child maker) children.Child {
			w.sync(child(one))
			return child(one, children.Retain())
		}, ""},
		"an object is adopted": {func(w *world, id string, child maker) children.Child {
			w.patchAsUser(create(w, objectNamed(id)), `{"data":{"v":"dHdv"}}`)
			return child(one, children.Adopt())
		}, ""},
		"the config changes after an adoption": {func(w *world, id string, child maker) children.Child {
			w.patchAsUser(create(w, objectNamed(id)), `{"data":{"v":"b25l"}}`)
			w.sync(child(one, children.Adopt()))
			return child(two)
		}, ""},
	} {
		for _, id := range []string{homeA, "Secret/home/a"} {
			if id != homeA && name == "a field is removed" {
				continue // a Secret's data is not hashed, so this looks like a key that the config has gained
			}
			t.Run(name+"/"+id, func(t *testing.T) {
				w := newWorld(t)
				lines, report, err := w.logged(c.prepare(w, id, func(value string, opts ...children.Option) children.Child {
					obj := objectNamed(id)
					obj.SetLabels(strs{"tier": "db"})
					obj.Object["data"] = map[string]any{"v": value}
					return applying(obj, opts...)
				}))
				require.NoError(t, err)
				assert.Equal(t, []string{id}, texts(report.Updated))
				assert.Empty(t, report.Problems)
				log, events := strings.Join(lines, "\n"), strings.Join(w.takeEvents(), "\n")
				assert.NotRegexp(t, one+"|"+two+"|theirs", log+events)
				if c.says == "" {
					assert.NotContains(t, log+events, "Reverted")
					return
				}
				assert.Regexp(t, "Reverted.*"+id+".*"+c.says, log)
				assert.Regexp(t, "^Warning Reverted "+id+".*"+c.says+"$", events)
			})
		}
	}
}

func TestAnOrphaningDeleteThatIsInferredIsLoggedAndRecorded(t *testing.T) {
	for name, prepare := range map[string]func(*world){
		"from a missing ref": func(w *world) {
			w.sync(bare(homeA), bare(awayA))
			w.patchAsUser(objectNamed(homeA), `{"metadata":{"ownerReferences":null}}`)
			w.deleteOwner(metav1.DeletePropagationBackground)
		},
		"from the witness": func(w *world) {
			w.sync(bare(awayA))
			w.deleteOwner(metav1.DeletePropagationOrphan)
			w.collect()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			prepare(w)
			w.rereadOwner()
			lines, _, err := w.logged()
			require.NoError(t, err)
			assert.NotNil(t, w.stored(awayA))
			assert.Regexp(t, "Orphaned.*children are left", strings.Join(lines, "\n"))
			assert.Regexp(t, "^Warning Orphaned .*children are left.*$", strings.Join(w.takeEvents(), "\n"))
		})
	}
}
