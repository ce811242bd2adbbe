package children

import (
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Await makes the children after this one in want, and all pruning, wait until
// ready returns true. Until then Sync treats each later child as by [Keep], and
// reports it and the awaited child as Pending. That is no error, so a Job that
// has failed stops all that follows it. An awaited child is created only after a
// live read of the owner, so that a stale owner runs no Job a second time.
//
// The ready function gets a copy of the child, once the child is as this pass wants
// it: as the server just returned it, or as it was read if nothing had to be written.
// It never sees a child that failed, is being deleted or replaced, or is itself held
// back. Such a child is not ready. T is a pointer to the child's Go type, or
// *unstructured.Unstructured. If Await is repeated, each function must return true.
func Await[T client.Object](ready func(T) bool) Option {
	v := &viewer{awaits: true}
	if t := reflect.TypeFor[T](); t.Kind() == reflect.Pointer && ready != nil {
		v.like = reflect.New(t.Elem()).Interface().(client.Object)
		v.see = func(child client.Object) bool { return ready(clone(child).(T)) }
	}
	return v
}

// Into makes obj receive an [Apply] child, at the times when [Await] would see it.
// At other times obj is left untouched, so pass an empty object, and test its UID.
// obj is of the child's Go type, or Unstructured.
func Into(obj client.Object) Option {
	return &viewer{like: obj, see: func(child client.Object) bool { load(obj, child); return true }}
}

// viewer is an option that looks at a child.
type viewer struct {
	awaits bool
	like   client.Object // of the Go type that see takes
	see    func(client.Object) (ready bool)
}

func (v *viewer) addTo(o *options) {
	o.viewers = append(o.viewers, v)
	o.awaited = o.awaited || v.awaits
}

func (w *wanted) checkViewers(scheme *runtime.Scheme) error {
	for _, v := range w.viewers {
		switch _, isUnstructured := v.like.(*unstructured.Unstructured); {
		case !v.awaits && w.body == nil:
			return errors.New("only Apply takes Into; the object that is given to Update or Keep receives the child")
		case isNil(v.like):
			return errors.New("give Await a function that takes a pointer to the child's Go type, and Into such a pointer")
		case !isUnstructured:
			if gvk, err := kindOfObject(v.like, scheme); err != nil || gvk != w.kind.GroupVersionKind || isMetadata(v.like) {
				return fmt.Errorf("its Await or Into is for a %T; use the child's Go type, or Unstructured", v.like)
			}
		}
	}
	return nil
}

// show passes the child to those who asked for it, and reports whether later
// children may go ahead. now is nil if the child is not as it is wanted.
func (w *wanted) show(now client.Object) (ready bool, _ error) {
	if now == nil {
		return !w.awaited, nil
	}
	viewers := w.viewers
	if w.heldBack {
		viewers = nil
	}
	if w.keep {
		viewers = append([]*viewer{Into(w.obj).(*viewer)}, viewers...)
	}
	ready = true
	for _, v := range viewers {
		child, err := convert(w.kind.withKind(now), v.like)
		if err != nil {
			return !w.awaited, fmt.Errorf("can't convert it to a %T: %w", v.like, err)
		}
		ready = v.see(child) && ready
	}
	return ready, nil
}
