package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	kinlabels "github.com/kinship/kinship/labels"
)

var (
	marker    = hashkey.MustNewMarker("mirror.example.com/source")
	finalizer = finalizers.MustNew("mirror.example.com/cleanup")
	tracker   = kinlabels.MustNewTracker("mirror.example.com/tracked")
)

// mirror keeps a copy of each annotated ConfigMap in the namespaces that it names.
type mirror struct {
	client   client.Client
	events   events.EventRecorder
	children *children.Set
}

func newMirror(c client.Client, live client.Reader, recorder events.EventRecorder, marker *hashkey.Marker) (*mirror, error) {
	set, err := children.New(children.Config{
		Owner: &corev1.ConfigMap{}, Kinds: []client.Object{&corev1.ConfigMap{}},
		Marker: marker, Finalizer: finalizer,
		Client: c, Live: live, Events: recorder,
	})
	return &mirror{c, recorder, set}, err
}

func (m *mirror) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	source := &corev1.ConfigMap{}
	if err := m.client.Get(ctx, req.NamespacedName, source); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	namespaces, err := targets(source)
	if err != nil {
		m.warn(source, nil, "BadAnnotation", err.Error()) // and delete nothing over a typo
		return ctrl.Result{}, nil
	}
	if namespaces, err = m.present(ctx, source, namespaces); err != nil {
		return ctrl.Result{}, err
	}
	var want []children.Child
	for _, namespace := range namespaces {
		want = append(want, m.copyOf(source, namespace))
	}
	// Sync runs even without the annotation, which "kubectl replace" may have dropped.
	_, err = m.children.Sync(ctx, source, want...)
	return ctrl.Result{}, err
}

func (m *mirror) copyOf(source *corev1.ConfigMap, namespace string) children.Child {
	child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: source.Name}}
	return children.Update(child, func() error {
		child.Data, child.BinaryData = source.Data, source.BinaryData
		diff, err := tracker.Sync(child, kinlabels.Inherit(source.Labels), kinlabels.Inherit(source.Annotations, kinlabels.Deny(annotation)))
		if err != nil {
			// The data matters more than the labels, so the update goes on.
			m.warn(source, child, "BadRecord", fmt.Sprintf("the mirror in %q gets no labels or annotations until you delete it: %v", namespace, err))
		}
		if keys := slices.Concat(diff.Labels.Contested, diff.Annotations.Contested); len(keys) > 0 {
			m.warn(source, child, "Contested", fmt.Sprintf("the mirror in %q keeps somebody else's values for %q", namespace, keys))
		}
		return nil
	})
}

// warn records an Event. The recorder merges those with one reason and one related object.
func (m *mirror) warn(source *corev1.ConfigMap, related runtime.Object, reason, note string) {
	const maxNote = 1024 // the server refuses more
	m.events.Eventf(source, related, corev1.EventTypeWarning, reason, "Mirror", "%s", strings.ToValidUTF8(note[:min(len(note), maxNote)], ""))
}
