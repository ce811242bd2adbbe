package fidelity

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A state is the objects that exist at one moment.
type state map[slot]*unstructured.Unstructured

// A side is the Cluster or the real control plane, with what a sequence has seen of it.
type side struct {
	client.Client
	slots   []slot
	history []state // before the first step, and then after each
}

func (s *side) read(ctx context.Context) (state, error) {
	now := state{}
	for _, at := range s.slots {
		u, err := at.get(ctx, s)
		if err != nil {
			return nil, err
		}
		if u != nil {
			now[at] = u
		}
	}
	return now, nil
}

// seen returns a copy of the object in a slot, as it was some changes ago or when it was last there. If the slot has
// always been empty, it makes one up.
func (s *side) seen(at slot, changesAgo int) *unstructured.Unstructured {
	var versions []*unstructured.Unstructured
	for _, then := range slices.Backward(s.history) {
		if then[at] != nil {
			versions = append(versions, then[at])
		}
	}
	versions = slices.CompactFunc(versions, func(a, b *unstructured.Unstructured) bool {
		return a.GetResourceVersion() == b.GetResourceVersion()
	})
	if len(versions) == 0 {
		u := at.object()
		u.SetUID(types.UID("never-" + at.kind.Kind + at.namespace + at.name))
		u.SetResourceVersion("1")
		return u
	}
	return versions[min(changesAgo, len(versions)-1)].DeepCopy()
}

// describe returns now in a form that is equal on both sides if they agree. UIDs and resourceVersions become the
// number of the step that made them, so a needless write shows, and so does a missing one.
func (s *side) describe(now state) map[string]any {
	history := append(slices.Clip(s.history), now)
	uids := map[types.UID]types.UID{}
	for step, then := range slices.Backward(history) {
		for _, u := range then {
			uids[u.GetUID()] = types.UID(fmt.Sprint("step-", step))
		}
	}
	objs := map[string]map[string]any{}
	for at, u := range now {
		written := slices.IndexFunc(history, func(then state) bool {
			return then[at] != nil && then[at].GetResourceVersion() == u.GetResourceVersion()
		})
		u = u.DeepCopy()
		u.SetResourceVersion(fmt.Sprint("step-", written))
		u.SetCreationTimestamp(metav1.Time{})
		if u.GetDeletionTimestamp() != nil {
			u.SetDeletionTimestamp(&metav1.Time{Time: time.Unix(0, 0)})
		}
		dropTimes(u)
		objs[at.String()] = u.Object
	}
	// By way of text, since UIDs are in the keys of managedFields too.
	text := string(must(json.Marshal(objs)))
	for uid, step := range uids {
		text = strings.ReplaceAll(text, string(uid), string(step))
	}
	var description map[string]any
	err := json.Unmarshal([]byte(text), &description)
	return must(description, err)
}

// dropTimes takes the times out of u's managedFields, and out of their order.
func dropTimes(u *unstructured.Unstructured) {
	managers := u.GetManagedFields()
	for i := range managers {
		managers[i].Time = nil
	}
	slices.SortFunc(managers, func(a, b metav1.ManagedFieldsEntry) int {
		return cmp.Or(cmp.Compare(a.Manager, b.Manager), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Subresource, b.Subresource))
	})
	u.SetManagedFields(managers)
}

// onlyTimesDiffer reports whether b is a with other times in its managedFields. A server stores that when it discards
// all that a write changes, if the clock has ticked since the manager's last write.
func onlyTimesDiffer(a, b *unstructured.Unstructured) bool {
	if a == nil || b == nil || reflect.DeepEqual(a.GetManagedFields(), b.GetManagedFields()) {
		return false
	}
	timeless := func(u *unstructured.Unstructured) map[string]any {
		u = u.DeepCopy()
		u.SetResourceVersion("")
		dropTimes(u)
		return u.Object
	}
	return reflect.DeepEqual(timeless(a), timeless(b))
}

// sameOutcome allows for one difference between versions. To an update with the UID of an object that is gone,
// Kubernetes 1.30 answers 409, and 1.34 and the Cluster answer 404.
func sameOutcome(model, actual error) bool {
	foundNoUID := apierrors.IsConflict(actual) && strings.HasSuffix(actual.Error(), "UID in object meta: ")
	if foundNoUID && apierrors.IsNotFound(model) {
		return true
	}
	return outcome(model) == outcome(actual)
}

// outcome returns what a caller can tell from err: its code, its reason and the fields that it blames.
func outcome(err error) string {
	var status *apierrors.StatusError
	switch {
	case err == nil:
		return "200"
	case !errors.As(err, &status):
		return "refused by the client"
	case status.ErrStatus.Code == http.StatusInternalServerError:
		return "500"
	}
	var causes []string
	if details := status.ErrStatus.Details; details != nil {
		for _, cause := range details.Causes {
			name, _, _ := strings.Cut(cause.Field, "[") // what follows can hold a UID
			causes = append(causes, string(cause.Type)+" "+name)
		}
	}
	slices.Sort(causes)
	return fmt.Sprint(status.ErrStatus.Code, " ", status.ErrStatus.Reason, " ", slices.Compact(causes))
}
