package outcome

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Record records a few Warning Events on the owner, and a count of the others.
func (l *List) Record(recorder events.EventRecorder, owner client.Object) {
	count := 0
	warn := func(c *Child, reason, text string) {
		if count++; count > few {
			return
		}
		// The recorder merges Events that differ only in their note.
		related := &corev1.ObjectReference{APIVersion: c.kind.GroupVersion().String(), Kind: c.kind.Kind, Namespace: c.ID.Namespace, Name: c.ID.Name}
		recorder.Eventf(owner, related, corev1.EventTypeWarning, reason, "Sync", "%s", c.Say(text))
	}
	for _, c := range l.WorstFirst() {
		if c.Event != "" {
			warn(c, c.Event, c.Note)
		}
		if c.IsSuspect {
			warn(c, Suspect.String(), c.Why)
		} else if c.Reason >= Stalled {
			warn(c, c.Reason.String(), c.Why)
		}
	}
	if count > few {
		recorder.Eventf(owner, nil, corev1.EventTypeWarning, "MoreWarnings", "Sync", "%d more warnings are not shown", count-few)
	}
}
