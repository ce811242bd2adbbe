package childrentest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// spareNamespace is where copies and namesakes go. It exists in the clean run too, since a reconciler may want a child
// in every namespace.
const spareNamespace = "childrentest-elsewhere"

// copySuffix ends the UID of each copy in the spare namespace.
const copySuffix = "-copy"

var namespaceKind = schema.GroupKind{Kind: "Namespace"}

// A harness is one call of TestReconciler.
type harness struct {
	Scenario
	blank       fakeserver.State // the cluster before the owner exists
	ownerKey    fakeserver.Key
	passTimeout time.Duration
	maxChanges  int // a trial with more changes is taken never to settle

	full           *variant
	shrunk, edited *variant // nil without Scenario.Shrink and Scenario.Edit
	protected      *variant // nil without Scenario.Protect
	learned
	inCache map[*unstructured.Unstructured]bool // the answers of Scenario.Cached
	reads   *fakeserver.Cache                   // answers cached reads
	settled *trial                              // where shared stories start; nil before the first

	tried   bool // at least one hazard
	faults  []fault
	aborted error // why no further trial can run
}

// A variant is the owner as given, or as Shrink or Edit leaves it.
type variant struct {
	owner    *unstructured.Unstructured // ready to be created
	runs     []result                   // its clean runs; trials are compared with the first
	children family                     // of the first
}

// abort ends the run, unless err is nil. The first reason stands.
func (h *harness) abort(err error) { h.aborted = cmp.Or(h.aborted, err) }

// setUp checks the Scenario, and builds what every trial starts from.
func (h *harness) setUp(ctx context.Context) error {
	if h.Owner == nil || h.New == nil {
		return errors.New("a Scenario needs an Owner and a New function")
	}
	for _, hazard := range h.Skip {
		if !slices.Contains(allHazards(), hazard) {
			return fmt.Errorf("Scenario.Skip has %q, which is not a hazard", hazard)
		}
	}
	// The owner is stored too, which validates it and gives its kind a scope.
	cluster := fakeserver.New(h.Scheme, append(slices.Clone(h.Objects), h.Owner)...)
	h.Scheme = cluster.Scheme()
	if cluster.Err() == nil && h.Default != nil {
		cluster = h.withDefaults(cluster)
	}
	if err := cluster.Err(); err != nil {
		return fmt.Errorf("Scenario.Objects and Scenario.Owner can't be stored: %w", err)
	}
	h.blank = cluster.Snapshot()
	h.reads, h.inCache = fakeserver.NewCache(h.blank.Kinds), map[*unstructured.Unstructured]bool{}
	owner, err := h.blank.Kinds.Encode(h.Owner)
	if err != nil {
		return err
	}
	if owner.GetName() == "" {
		return errors.New("Scenario.Owner needs a name")
	}
	h.ownerKey, h.full = h.blank.Kinds.KeyFor(owner), &variant{owner: manifest(owner)}
	delete(h.blank.Objects, h.ownerKey)
	h.addSpareNamespace()
	h.shrunk, h.edited = h.newVariant("Shrink", h.Shrink), h.newVariant("Edit", h.Edit)
	if h.edited != nil && reflect.DeepEqual(h.edited.owner, h.full.owner) {
		return errors.New("Scenario.Edit changes nothing in the owner")
	}
	h.protected = h.newVariant("Protect", h.Protect)
	if h.protected != nil && (h.Retained == nil || reflect.DeepEqual(h.protected.owner, h.full.owner)) {
		return errors.New("Scenario.Protect must change the owner, and needs Scenario.Retained to say what is then kept")
	}
	if h.Index != nil {
		h.call("Index", func() error { return h.Index(ctx, h.reads) })
	}
	return nil
}

// withDefaults returns a server that runs Scenario.Default on each write, and has run it on the objects of plain.
func (h *harness) withDefaults(plain *fakeserver.Server) *fakeserver.Server {
	setDefaults := func(obj client.Object) {
		h.call("Default", func() error { h.Default(obj); return nil })
	}
	var objs []client.Object
	for _, u := range plain.Sorted() {
		obj, err := h.typed(u)
		h.abort(err)
		setDefaults(obj)
		objs = append(objs, obj)
	}
	cluster := fakeserver.New(h.Scheme, objs...)
	cluster.SetDefault(setDefaults)
	return cluster
}

// typed returns a copy of u, in its Go type if the Scheme has one.
func (h *harness) typed(u *unstructured.Unstructured) (client.Object, error) {
	empty, _ := h.Scheme.New(u.GroupVersionKind())
	obj, ok := empty.(client.Object)
	if !ok {
		return u.DeepCopy(), nil
	}
	return obj, fakeserver.Recode(u, obj)
}

// call runs one of the Scenario's functions. Its error or panic is no fault of the reconciler's, and ends the run.
func (h *harness) call(field string, f func() error) {
	field = "Scenario." + field
	defer func() {
		if value := recover(); value != nil {
			h.abort(fmt.Errorf("%s panicked: %v%s", field, value, panicSite()))
		}
	}()
	if err := f(); err != nil {
		h.abort(fmt.Errorf("%s: %w", field, err))
	}
}

// ask calls one of the Scenario's predicates. A nil one says no.
func (h *harness) ask(field string, predicate func(client.Object) bool, u *unstructured.Unstructured) (yes bool) {
	if predicate != nil {
		h.call(field, func() error {
			obj, err := h.typed(u)
			yes = err == nil && predicate(obj)
			return err
		})
	}
	return yes
}

// addSpareNamespace copies the owner's namespace and all that is in it, which a namesake of the owner needs.
func (h *harness) addSpareNamespace() {
	home := fakeserver.Key{Kind: namespaceKind, Name: h.ownerKey.Namespace}
	for _, original := range h.blank.Sorted() {
		u := original.DeepCopy()
		switch key := fakeserver.KeyOf(u); {
		case key == home:
			u.SetName(spareNamespace)
		case key.Namespace != "" && key.Namespace == home.Name:
			u.SetNamespace(spareNamespace)
		default:
			continue
		}
		u.SetUID(u.GetUID() + copySuffix)
		u.SetOwnerReferences(nil)
		h.blank.Objects[fakeserver.KeyOf(u)] = u
	}
}

// newVariant returns the owner as one of the Scenario's functions leaves it, or nil if there is no such function.
func (h *harness) newVariant(field string, edit func(client.Object)) (v *variant) {
	if edit == nil {
		return nil
	}
	h.call(field, func() error {
		edited := h.Owner.DeepCopyObject().(client.Object)
		edit(edited)
		owner, err := h.blank.Kinds.Encode(edited)
		if err != nil {
			return err
		}
		if h.blank.Kinds.KeyFor(owner) != h.ownerKey {
			return errors.New("it changed the owner's name or namespace")
		}
		v = &variant{owner: manifest(owner)}
		return nil
	})
	return v
}

// variants returns those that the Scenario has, the owner as given first.
func (h *harness) variants() []*variant {
	return slices.DeleteFunc([]*variant{h.full, h.shrunk, h.edited}, func(v *variant) bool { return v == nil })
}

// passes reports whether the hazard is tried and has not failed so far. Trials of other hazards build only on such a
// hazard, so that each fault is reported once, under its own name.
func (h *harness) passes(hazard Hazard) bool {
	return h.tries(hazard) && !h.hasFailed(hazard)
}

func (h *harness) hasFailed(hazard Hazard) bool {
	return slices.ContainsFunc(h.faults, func(f fault) bool { return f.hazard == hazard })
}

func (h *harness) tries(hazard Hazard) bool {
	return h.aborted == nil && !h.hasFailed(noHazard) && h.includes(hazard)
}

// manifest returns a copy of u without what a server fills in.
func manifest(u *unstructured.Unstructured) *unstructured.Unstructured {
	fields := maps.Clone(u.Object)
	delete(fields, "status")
	metadata, _ := fields["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	maps.DeleteFunc(metadata, func(name string, _ any) bool { return !clientsMetadata.Has(name) })
	fields["metadata"] = metadata
	return &unstructured.Unstructured{Object: runtime.DeepCopyJSON(fields)}
}

var clientsMetadata = sets.New("namespace", "name", "generateName", "labels", "annotations", "finalizers", "ownerReferences")
