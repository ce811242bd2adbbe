package hazards

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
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

	full, shrunk *variant // shrunk is nil without Scenario.Shrink
	learned
	reads *fakeserver.Cache // answers the reconciler's cached reads

	tried   bool // at least one hazard
	faults  []fault
	aborted error // why no further trial can run
}

// A variant is the owner as given or as Shrink leaves it.
type variant struct {
	owner    *unstructured.Unstructured // ready to be created
	edit     client.Patch               // turns the other variant into this one
	settled  fakeserver.State           // the end of its clean run
	children family                     // in settled
}

func newHarness(s Scenario, passTimeout time.Duration) (*harness, error) {
	if s.Owner == nil || s.New == nil {
		return nil, errors.New("a Scenario needs an Owner and a New function")
	}
	for _, hazard := range s.Skip {
		if !slices.Contains(All(), hazard) {
			return nil, fmt.Errorf("Scenario.Skip has %q, which is not a hazard", hazard)
		}
	}
	// The owner is stored too, which validates it and gives its kind a scope.
	cluster := fakeserver.New(s.Scheme, append(slices.Clone(s.Objects), s.Owner)...)
	if err := cluster.Err(); err != nil {
		return nil, fmt.Errorf("Scenario.Objects and Scenario.Owner can't be stored: %w", err)
	}
	h := &harness{
		Scenario: s, blank: cluster.Snapshot(), passTimeout: passTimeout, maxChanges: 1000,
	}
	h.reads = fakeserver.NewCache(h.blank.Kinds)
	owner, err := h.blank.Kinds.Encode(s.Owner)
	if err != nil {
		return nil, err
	}
	if owner.GetName() == "" {
		return nil, errors.New("Scenario.Owner needs a name")
	}
	h.ownerKey, h.full = h.blank.Kinds.KeyFor(owner), &variant{owner: manifest(owner)}
	delete(h.blank.Objects, h.ownerKey)
	h.addSpareNamespace()
	if s.Shrink != nil {
		err = h.addShrunk()
	}
	return h, err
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

func (h *harness) addShrunk() error {
	edited := h.Owner.DeepCopyObject().(client.Object)
	h.Shrink(edited)
	owner, err := h.blank.Kinds.Encode(edited)
	if err != nil {
		return err
	}
	if h.blank.Kinds.KeyFor(owner) != h.ownerKey {
		return errors.New("Scenario.Shrink changed the owner's name or namespace")
	}
	h.shrunk = &variant{owner: manifest(owner)}
	return errors.Join(h.shrunk.setEdit(h.full), h.full.setEdit(h.shrunk))
}

// setEdit makes the edit a patch, so that it keeps what the reconciler has put on the owner.
func (v *variant) setEdit(from *variant) error {
	data, err := client.MergeFrom(from.owner).Data(v.owner)
	v.edit = client.RawPatch(types.MergePatchType, data)
	return err
}

// passes reports whether the hazard is tried and has not failed so far. Trials of other hazards build only on such a
// hazard, so that each fault is reported once, under its own name.
func (h *harness) passes(hazard Hazard) bool {
	return h.tries(hazard) && !slices.ContainsFunc(h.faults, func(f fault) bool { return f.hazard == hazard })
}

func (h *harness) tries(hazard Hazard) bool {
	if hazard == UnwantedChild && h.shrunk == nil {
		return false
	}
	return h.aborted == nil && !slices.Contains(h.Skip, hazard)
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
