package children

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/kinship/kinship/children/internal/reader"
)

// StartByHand tells a watched Set that its controller has started with the queue q. It returns
// the event handler for each kind, so that a test decides when each event arrives.
func StartByHand(ctx context.Context, s *Set, q reader.Queue) (map[schema.GroupKind]handler.EventHandler, error) {
	w := s.watcher.Load()
	handlers := map[schema.GroupKind]handler.EventHandler{s.ownerKind.GroupKind(): w.OwnerHandler()}
	for _, k := range s.scope.Kinds {
		if len(s.scope.Searched(k, "")) > 0 {
			handlers[k.GroupKind()] = w.ChildHandler(k)
		}
	}
	return handlers, w.Start(ctx, q)
}
