package finalizers

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Phase says what a controller should do next, given whether an object has its
// finalizer and whether the object is being deleted.
type Phase int

// The phases, in the order that an object goes through them.
const (
	Missing  Phase = iota // not being deleted, and lacks the finalizer: add it before creating anything
	Active                // not being deleted, and has the finalizer: reconcile
	Cleanup               // being deleted, and has the finalizer: clean up, then remove it
	Released              // being deleted, and lacks the finalizer: do nothing
)

// Phase returns obj's phase. A nil or malformed object is [Missing], so that
// the attempt to add the finalizer reports what is wrong.
func (f Finalizer) Phase(obj metav1.Object) Phase {
	list, err := f.read(obj)
	if err != nil {
		return Missing
	}
	switch held, terminating := f.in(list), obj.GetDeletionTimestamp() != nil; {
	case held && terminating:
		return Cleanup
	case held:
		return Active
	case terminating:
		return Released
	}
	return Missing
}

// String returns the name of the constant.
func (p Phase) String() string {
	if p < Missing || p > Released {
		return "Phase(" + strconv.Itoa(int(p)) + ")"
	}
	return [...]string{"Missing", "Active", "Cleanup", "Released"}[p]
}
