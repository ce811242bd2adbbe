package crosspackage

import (
	"context"
	"errors"
	"iter"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/internal/proptest"
	kinlabels "github.com/kinship/kinship/labels"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// An outcome is what one call did.
type outcome struct {
	results []reflect.Value // without the error
	canFail bool            // the call returns or yields an error
	err     error
}

// parameters returns the samples for each of f's parameters. A variadic parameter gets one argument.
func parameters(t require.TestingT, f reflect.Value) (all [][]sample) {
	for i := range f.Type().NumIn() {
		typ := f.Type().In(i)
		if f.Type().IsVariadic() && i == f.Type().NumIn()-1 {
			typ = typ.Elem()
		}
		require.NotEmpty(t, samples[typ], "add samples of %v", typ)
		all = append(all, samples[typ])
	}
	return all
}

// try makes a call, and checks what holds for every call whatever its arguments.
func try(t require.TestingT, name string, f reflect.Value, arguments []sample) (out outcome) {
	in := input{wantsParent: name == "ownership.Confirm"} // its only object is an owner
	var args []reflect.Value
	var described []string
	for _, s := range arguments {
		args, described = append(args, s.make(&in)), append(described, s.name)
	}
	what := name + "(" + strings.Join(described, ", ") + ")"
	if strings.Contains(name, ".Must") {
		defer func() {
			if cause := recover(); cause != nil {
				err, _ := cause.(error)
				assert.ErrorIs(t, err, names.ErrInvalid, what)
			}
		}()
		f.Call(args)
		return out
	}
	if !assert.NotPanics(t, func() { out = use(f.Call(args)) }, what) {
		return out
	}
	changed := false
	for _, g := range in.objects {
		differs := !reflect.DeepEqual(g.before, g.obj)
		changed = changed || differs
		if g.unusable || out.err != nil {
			assert.False(t, differs, "%s changed an object: %v", what, g.obj)
		} else if g.malformed != "" {
			assert.Empty(t, cmp.Diff(rawField(g.before, g.malformed), rawField(g.obj, g.malformed)), "%s overwrote a malformed field", what)
		}
	}
	if reported, ok := reportedChange(name, out); ok {
		assert.Equal(t, changed, reported, "%s misreported whether it changed an object", what)
	}
	return out
}

func rawField(obj metav1.Object, field string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.(*unstructured.Unstructured).Object, "metadata", field)
	return value
}

// use sorts a call's results, and runs those that do their work later.
func use(results []reflect.Value) (out outcome) {
	for _, result := range results {
		if result.Type() == reflect.TypeFor[error]() {
			out.canFail = true
			out.err, _ = result.Interface().(error)
			continue
		}
		out.results = append(out.results, result)
		switch v := result.Interface().(type) {
		case iter.Seq2[ownership.Owner, error]:
			out.canFail = true
			for _, err := range v {
				out.err = errors.Join(out.err, err)
			}
		case iter.Seq[string]:
			_ = slices.Collect(v)
		case ownership.Getter:
			_, _ = v.Get(context.Background(), parentRef)
			_, _ = ownership.NewResolver(v).Chain(context.Background(), newChild())
		}
	}
	if out.err != nil {
		_ = out.err.Error()
	}
	return out
}

func reportedChange(name string, out outcome) (changed, isMutation bool) {
	switch name {
	case "labels.Tracker.Sync":
		return out.results[0].Interface().(kinlabels.Diff).Changed(), true
	case "finalizers.Finalizer.Add", "finalizers.Finalizer.Remove", "hashkey.Marker.Stamp", "hashkey.Marker.Unstamp",
		"labels.MergeInto", "ownership.AddOwner", "ownership.RemoveOwner", "ownership.SetController":
		return out.results[0].Bool(), true
	}
	return false, false
}

func TestNoMixOfBadArgumentsPanicsOrDamagesAnObject(t *testing.T) {
	all := calls()
	// The next test tries every sample of a call that has a single argument.
	maps.DeleteFunc(all, func(_ string, f reflect.Value) bool { return f.Type().NumIn() < 2 })
	order := slices.Sorted(maps.Keys(all))
	rapid.Check(t, func(t *rapid.T) {
		// rapid favours small numbers, which would leave the later samples untried.
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), rapid.Uint64().Draw(t, "stream")))
		for _, name := range order {
			var arguments []sample
			for _, choices := range parameters(t, all[name]) {
				// Half are valid, so that a bad argument is often reached.
				i := max(0, random.IntN(2*len(choices))-len(choices))
				arguments = append(arguments, choices[i])
			}
			try(t, name, all[name], arguments)
		}
	})
}

// tolerant has the calls that neither fail nor return zero values when they meet
// a nil or malformed object, with the reason.
var tolerant = map[string]string{
	"hashkey.Gather":                     "it passes objects on for NewPlan to judge",
	"hashkey.NewPlan":                    "it lists a malformed object as Suspect or a conflict",
	"hashkey.Preconditions":              "an empty precondition makes the delete fail",
	"hashkey.Stamps":                     "it returns the verdict Unknown",
	"karmada.ClusterResourceBindingByID": "it does not read the object yet",
	"karmada.ResourceBindingByID":        "it does not read the object yet",
	"labels.RecordOn":                    "Sync checks the holder",
	"ownership.ByKind":                   "a Resolver checks what a Getter returns",
	"ownership.Fallback":                 "a Resolver checks what a Getter returns",
	"ownership.FromLister":               "a Resolver checks what a Getter returns",
	"ownership.FromStore":                "a Resolver checks what a Getter returns",
	"ownership.GetterFunc.Get":           "a Resolver checks what a Getter returns",
	"ownership.Index.Targeting":          "it reads no objects",
	"ownership.NewIndex":                 "it reads no objects",
	"ownership.NewResolver":              "it reads no objects",
	"ownershiptest.New":                  "it stores objects for a test",
}

// Each argument in turn takes each of its samples, while the others are valid.
func TestANilOrMalformedObjectIsRefused(t *testing.T) {
	for name, f := range calls() {
		t.Run(name, func(t *testing.T) {
			choices := parameters(t, f)
			valid := make([]sample, len(choices))
			for i := range choices {
				valid[i] = choices[i][0]
			}
			usual := try(t, name, f, valid)
			for i := range choices {
				for _, s := range choices[i][1:] {
					arguments := slices.Clone(valid)
					arguments[i] = s
					out := try(t, name, f, arguments)
					if !s.unusable || tolerant[name] != "" {
						continue
					}
					require.NoError(t, usual.err, "with valid arguments")
					if out.canFail {
						assert.ErrorIs(t, out.err, names.ErrInvalid, "argument %d is %s", i, s.name)
						continue
					}
					for j, result := range out.results {
						require.False(t, usual.results[j].IsZero(), "valid arguments must give another result than bad ones")
						assert.True(t, result.IsZero(), "argument %d is %s, and the result is %v", i, s.name, result)
					}
				}
			}
		})
	}
}

func TestAnObjectWithoutMetadataCanBeWrittenTo(t *testing.T) {
	want := map[string]string{"team": "blue"}
	for call, write := range map[string]func(metav1.Object) error{
		"Add":       func(obj metav1.Object) error { return errOf(finalizers.MustNew("example.com/cleanup").Add(obj)) },
		"MergeInto": func(obj metav1.Object) error { return errOf(kinlabels.MergeInto(obj, want, want)) },
		"Sync":      func(obj metav1.Object) error { return errOf(tracker.Sync(obj, want, want)) },
		"RecordOn": func(obj metav1.Object) error {
			return errOf(tracker.Sync(&metav1.ObjectMeta{}, want, want, kinlabels.RecordOn(obj)))
		},
		"SetController": func(obj metav1.Object) error {
			return errOf(ownership.SetController(obj, &metav1.ObjectMeta{Name: "web", UID: "1"}, parentKind))
		},
	} {
		for name, obj := range proptest.WithoutMetadata() {
			t.Run(call+" with "+name, func(t *testing.T) {
				require.NoError(t, write(obj))
				assert.NotEmpty(t, obj.Object["metadata"])
			})
		}
	}
}
