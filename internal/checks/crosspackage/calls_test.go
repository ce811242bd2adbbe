package crosspackage

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/hashkey/karmada"
	kinlabels "github.com/kinship/kinship/labels"
	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
	"github.com/kinship/kinship/ownership/hierarchy"
	"github.com/kinship/kinship/ownership/ownershiptest"
)

// functions has every exported function of the root module.
var functions = map[string]any{
	"finalizers.Formerly": finalizers.Formerly,
	"finalizers.Merge":    finalizers.Merge,
	"finalizers.MustNew":  finalizers.MustNew,
	"finalizers.New":      finalizers.New,
	"finalizers.Without":  finalizers.Without,

	"hashkey.Adopt":         hashkey.Adopt,
	"hashkey.Content":       hashkey.Content,
	"hashkey.DropLegacy":    hashkey.DropLegacy,
	"hashkey.Exclude":       hashkey.Exclude,
	"hashkey.Find":          hashkey.Find[metav1.Object],
	"hashkey.Gather":        hashkey.Gather[metav1.Object],
	"hashkey.KeepNulls":     hashkey.KeepNulls,
	"hashkey.MustNewMarker": hashkey.MustNewMarker,
	"hashkey.NewMarker":     hashkey.NewMarker,
	"hashkey.NewPlan":       hashkey.NewPlan[metav1.Object],
	"hashkey.Of":            hashkey.Of,
	"hashkey.Pointers":      hashkey.Pointers[string],
	"hashkey.Preconditions": hashkey.Preconditions,
	"hashkey.Stamps":        hashkey.Stamps,
	"hashkey.WithHash":      hashkey.WithHash,
	"hashkey.WithLegacy":    hashkey.WithLegacy,

	"karmada.ClusterResourceBindingByID": karmada.ClusterResourceBindingByID,
	"karmada.ResourceBindingByID":        karmada.ResourceBindingByID,
	// The functions of a scheme can be called directly too.
	"karmada scheme's Mark": func(obj metav1.Object, owner names.ID) {
		owner.Kind = "ResourceBinding"
		karmada.V1_5_0.ResourceBinding().Mark(obj, owner)
	},
	"karmada scheme's Verify": func(obj metav1.Object, owner names.ID) bool {
		owner.Kind = "ResourceBinding"
		return karmada.V1_5_0.ResourceBinding().Verify(obj, owner)
	},

	"labels.Adopt":          kinlabels.Adopt,
	"labels.Allow":          kinlabels.Allow,
	"labels.Deny":           kinlabels.Deny,
	"labels.Force":          kinlabels.Force,
	"labels.Inherit":        kinlabels.Inherit,
	"labels.Merge":          kinlabels.Merge,
	"labels.MergeInto":      kinlabels.MergeInto,
	"labels.MustNewTracker": kinlabels.MustNewTracker,
	"labels.NewTracker":     kinlabels.NewTracker,
	"labels.Protect":        kinlabels.Protect,
	"labels.RecordOn":       kinlabels.RecordOn,
	"labels.Without":        kinlabels.Without,

	"names.For":           names.For,
	"names.IDOf":          names.IDOf,
	"names.MustParseID":   names.MustParseID,
	"names.ParseID":       names.ParseID,
	"names.QualifiedName": names.QualifiedName,

	"ownership.AddOwner":           ownership.AddOwner,
	"ownership.Adopt":              ownership.Adopt,
	"ownership.BlockOwnerDeletion": ownership.BlockOwnerDeletion,
	"ownership.ByKind":             ownership.ByKind,
	"ownership.Claim":              ownership.Claim,
	"ownership.Confirm":            ownership.Confirm,
	"ownership.ControlledBy":       ownership.ControlledBy,
	"ownership.Fallback":           ownership.Fallback,
	"ownership.FollowSoleOwner":    ownership.FollowSoleOwner,
	"ownership.FromLister":         ownership.FromLister[metav1.Object, *source],
	"ownership.FromReader":         ownership.FromReader[metav1.Object, string],
	"ownership.FromStore":          ownership.FromStore,
	"ownership.NewIndex":           ownership.NewIndex[string],
	"ownership.NewResolver":        ownership.NewResolver,
	"ownership.OnlyTopmost":        ownership.OnlyTopmost,
	"ownership.ParseTarget":        ownership.ParseTarget,
	"ownership.PreferTopmost":      ownership.PreferTopmost,
	"ownership.RefsPatch":          ownership.RefsPatch,
	"ownership.RemoveOwner":        ownership.RemoveOwner,
	"ownership.SetController":      ownership.SetController,
	"ownership.StopBefore":         ownership.StopBefore,

	"hierarchy.New":        hierarchy.New,
	"hierarchy.WithFilter": hierarchy.WithFilter,

	"ownershiptest.New": ownershiptest.New,
}

// calls returns functions, and every exported method of each of kinship's types
// that has samples. A method takes its receiver as its first argument.
func calls() map[string]reflect.Value {
	all := map[string]reflect.Value{}
	for name, f := range functions {
		all[name] = reflect.ValueOf(f)
	}
	for receiver := range samples {
		named := receiver
		if receiver.Kind() == reflect.Pointer {
			named = receiver.Elem()
		}
		if named.Kind() == reflect.Interface || !strings.Contains(named.PkgPath(), "/kinship/") {
			continue
		}
		typeName, _, _ := strings.Cut(named.Name(), "[")
		for i := range receiver.NumMethod() {
			method := receiver.Method(i)
			// Go itself panics on calling a value's method through a nil pointer.
			if _, onValue := named.MethodByName(method.Name); receiver == named || !onValue {
				all[path.Base(named.PkgPath())+"."+typeName+"."+method.Name] = method.Func
			}
		}
	}
	return all
}

func TestEveryExportedFunctionAndMethodGetsBadInput(t *testing.T) {
	exported := exportedCalls(t, "../../..")
	require.Contains(t, exported, "ownership.Index.Match")
	require.Contains(t, exported, "hashkey.NewMarker")
	tested := slices.Collect(maps.Keys(calls()))
	for _, name := range exported {
		assert.True(t, slices.Contains(tested, name), "%s is not tested: add a function to functions, or a method's type to samples", name)
	}
}

// exportedCalls reads the source of the module's public packages.
func exportedCalls(t *testing.T, root string) (all []string) {
	files, set := map[string][]*ast.File{}, token.NewFileSet()
	require.NoError(t, filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == root:
			return err
		case entry.IsDir() && !isPublic(name):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			file, err := parser.ParseFile(set, name, nil, 0)
			files[filepath.Dir(name)] = append(files[filepath.Dir(name)], file)
			return err
		}
		return nil
	}))
	for dir, files := range files {
		pkg, err := doc.NewFromFiles(set, files, dir)
		require.NoError(t, err)
		funcs := pkg.Funcs
		for _, typ := range pkg.Types {
			funcs = append(funcs, typ.Funcs...)
			for _, method := range typ.Methods {
				all = append(all, pkg.Name+"."+typ.Name+"."+method.Name)
			}
		}
		for _, f := range funcs {
			all = append(all, pkg.Name+"."+f.Name)
		}
	}
	slices.Sort(all)
	return all
}

func isPublic(dir string) bool {
	if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
		return false // another module
	}
	name := filepath.Base(dir)
	return !strings.HasPrefix(name, ".") && !slices.Contains([]string{"internal", "examples", "testdata", "vendor", "scripts"}, name)
}
