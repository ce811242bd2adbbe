package children

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/handler"
)

// StartByHand tells a watched Set that its controller has started with the queue q. It returns
// the event handler for each kind, so that a test decides when each event arrives.
func StartByHand(ctx context.Context, s *Set, q queue) (map[schema.GroupKind]handler.EventHandler, error) {
	w := s.watcher.Load()
	handlers := map[schema.GroupKind]handler.EventHandler{s.ownerKind.GroupKind(): w.ownerHandler()}
	for _, k := range s.kinds {
		if len(s.searched(k, "")) > 0 {
			handlers[k.GroupKind()] = w.childHandler(k)
		}
	}
	return handlers, w.start(ctx, q)
}
