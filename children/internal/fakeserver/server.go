// Package fakeserver is the fake API server and garbage collector behind childrentest.Cluster, whose doc comment says
// what is modelled. It can also save its state, start again from a saved one, and report each change.
package fakeserver

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

// A Server is a fake API server, and a client of it. Its methods that take a request expect mu to be held.
type Server struct {
	client.WithWatch

	mu sync.Mutex
	State
	observer func(Change, State)
	watchers []*watcher
	indexes  indexes
}

// New is childrentest.New.
func New(scheme *runtime.Scheme, objs ...client.Object) *Server {
	if scheme == nil {
		scheme = clientgoscheme.Scheme
	}
	s := &Server{State: State{
		Kinds:   newCatalog(scheme),
		now:     metav1.NewTime(time.Now().Truncate(time.Second)),
		Version: firstVersion,
		Objects: map[Key]*unstructured.Unstructured{},
	}}
	if err := s.seed(objs); err != nil {
		s.Kinds.err = fmt.Errorf("childrentest.New: %w", err)
	}
	return s.connect()
}

func (s *Server) seed(objs []client.Object) error {
	var errs []error
	seeds := make([]*unstructured.Unstructured, len(objs))
	for i, obj := range objs {
		u, err := s.Kinds.Encode(obj)
		if err != nil {
			errs = append(errs, fmt.Errorf("object %d: %w", i, err))
			continue
		}
		seeds[i] = u
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	s.Kinds.learn(seeds)
	for _, u := range seeds {
		s.reserve(u.GetUID())
		for _, ref := range u.GetOwnerReferences() {
			s.reserve(ref.UID)
		}
	}
	for _, u := range seeds {
		if err := s.add(u); err != nil {
			errs = append(errs, fmt.Errorf("%s %s: %w", u.GetKind(), client.ObjectKeyFromObject(u), err))
		}
	}
	return errors.Join(errs...)
}

func (s *Server) connect() *Server {
	base := fake.NewClientBuilder().WithScheme(s.Kinds.scheme).WithRESTMapper(s.Kinds.mapper).
		WithObjectTracker(tracker{server: s}).WithReturnManagedFields().Build()
	s.WithWatch, s.indexes = interceptor.NewClient(base, s.funcs()), indexes{}
	return s
}

// Err returns what was wrong with the arguments to New.
func (s *Server) Err() error { return s.Kinds.err }

// Snapshot returns the present state. It costs one copy of a map of pointers.
func (s *Server) Snapshot() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clone()
}

// Observe has f called after each write that changes something, the collector's included, with the state after it.
// It replaces any earlier f. The Server is locked meanwhile, so f must not call it.
func (s *Server) Observe(f func(Change, State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.observer = f
}

// Serve returns a new, independent Server in this state, with the same UIDs, resourceVersions and managedFields.
// It takes microseconds, unlike New: call New once, and make further Servers from its snapshot.
func (s State) Serve() *Server { return (&Server{State: s.clone()}).connect() }

func (s State) clone() State {
	s.Objects = maps.Clone(s.Objects)
	return s
}
