package finalizers

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/internal/errs"
	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/internal/quote"
	"github.com/kinship/kinship/internal/syntax"
)

var (
	// ErrTerminating means that the object is being deleted, so the API server
	// would refuse a new finalizer. Create nothing that would need cleaning up.
	ErrTerminating = errors.New("the object is terminating")
	// ErrInvalid means a bad name, the zero Finalizer, a nil or malformed object,
	// or a patch for an object without a resourceVersion. Retrying won't help.
	// It is the same value as the ErrInvalid of kinship's other packages.
	ErrInvalid = errs.ErrInvalid
)

// Finalizer is one controller's entry in metadata.finalizers. It is safe for
// concurrent use. No object has the zero Finalizer, and adding it is an error.
type Finalizer struct {
	own *ownNames // a pointer, so that Finalizers are comparable
}

type ownNames struct {
	name string   // the name to add
	all  []string // name and the former names
}

// Option configures a [Finalizer].
type Option interface{ option() }

type formerly []string

func (formerly) option() {}

// Formerly gives a finalizer other names. An object that has any of the names
// counts as having the finalizer, and removing the finalizer removes them all.
//
// To rename a finalizer, ship New(old, Formerly(new)) in one release and
// New(new, Formerly(old)) in the next. Each release removes the name that the
// other adds, so a rollback leaves no object stuck in deletion. Keep the option
// while any object has the old name.
func Formerly(names ...string) Option { return formerly(slices.Clone(names)) }

// New returns the finalizer called name, such as "example.com/cleanup".
//
// The name needs a domain and a slash, because most built-in kinds refuse a
// finalizer without them. To let you rename such a finalizer, New accepts it if
// a name given to [Formerly] has them.
func New(name string, opts ...Option) (Finalizer, error) {
	names := []string{name}
	for _, opt := range opts {
		if former, ok := opt.(formerly); ok {
			names, _ = Merge(names, former)
		}
	}
	for _, n := range names {
		if err := checkName(n); err != nil {
			return Finalizer{}, fmt.Errorf("finalizers: %w: name %s: %w", ErrInvalid, quote.String(n), err)
		}
	}
	if !slices.ContainsFunc(names, func(n string) bool { return strings.Contains(n, "/") }) {
		return Finalizer{}, fmt.Errorf(`finalizers: %w: name %q needs a domain and a slash, as in "example.com/cleanup"`, ErrInvalid, name)
	}
	return Finalizer{&ownNames{name, names}}, nil
}

func checkName(name string) error {
	switch name {
	case "kubernetes", metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents:
		return errors.New("it belongs to Kubernetes")
	}
	return syntax.CheckKey(name)
}

// MustNew is like [New] but panics on an error. It is for package-level variables.
func MustNew(name string, opts ...Option) Finalizer {
	f, err := New(name, opts...)
	if err != nil {
		panic(err)
	}
	return f
}

// String returns the finalizer's name.
func (f Finalizer) String() string {
	if f.own == nil {
		return ""
	}
	return f.own.name
}

// In reports whether obj has the finalizer, under its name or a former one.
// It reports false for a nil or malformed object.
func (f Finalizer) In(obj metav1.Object) bool {
	list, err := f.read(obj)
	return err == nil && f.in(list)
}

func (f Finalizer) in(list []string) bool {
	return slices.ContainsFunc(f.own.all, func(name string) bool { return slices.Contains(list, name) })
}

// Add appends the finalizer to obj, unless obj already has it. If obj lacks the
// finalizer and is being deleted, the error is [ErrTerminating].
//
// Add changes obj in memory only. For an object that is already on the server,
// prefer [Finalizer.AddPatch]: an Update sends the whole object, so it erases
// any field that a cache has stripped.
func (f Finalizer) Add(obj metav1.Object) (changed bool, err error) {
	list, changed, err := f.added(obj)
	if changed {
		objmeta.SetFinalizers(obj, list)
	}
	return changed, err
}

// Remove takes the finalizer and its former names off obj, in memory only. It
// leaves a nil or malformed object alone; [Finalizer.RemovePatch] returns an
// error for one.
func (f Finalizer) Remove(obj metav1.Object) (changed bool) {
	list, changed, _ := f.removed(obj)
	if changed {
		objmeta.SetFinalizers(obj, list)
	}
	return changed
}

func (f Finalizer) added(obj metav1.Object) (list []string, changed bool, err error) {
	if list, err = f.read(obj); err != nil || f.in(list) {
		return nil, false, err
	}
	if obj.GetDeletionTimestamp() != nil {
		return nil, false, f.failed(obj, ErrTerminating)
	}
	list, changed = Merge(list, []string{f.own.name})
	return list, changed, nil
}

func (f Finalizer) removed(obj metav1.Object) (list []string, changed bool, err error) {
	if list, err = f.read(obj); err == nil {
		list, changed = Without(list, f.own.all...)
	}
	return list, changed, err
}

func (f Finalizer) read(obj metav1.Object) ([]string, error) {
	if f.own == nil {
		return nil, f.failed(obj, fmt.Errorf("%w: the zero Finalizer; use New", ErrInvalid))
	}
	list, err := objmeta.Finalizers(obj)
	if err != nil {
		return nil, f.failed(obj, fmt.Errorf("%w: %w", ErrInvalid, err))
	}
	return list, nil
}

func (f Finalizer) failed(obj metav1.Object, cause error) error {
	return fmt.Errorf("finalizers: %q on %s: %w", f, objmeta.Describe(obj), cause)
}
