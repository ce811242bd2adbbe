package main

import (
	eventsv1 "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// newRecorder stands in for mgr.GetEventRecorder, which controller-runtime has from v0.23.
func newRecorder(mgr ctrl.Manager, name string) (events.EventRecorder, error) {
	sink, err := eventsv1.NewForConfig(mgr.GetConfig())
	if err != nil {
		return nil, err
	}
	broadcaster := events.NewBroadcaster(&events.EventSinkImpl{Interface: sink})
	return broadcaster.NewRecorder(mgr.GetScheme(), name), mgr.Add(manager.RunnableFunc(broadcaster.StartRecordingToSinkWithContext))
}
