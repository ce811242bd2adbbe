package recipes

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/finalizers"
)

// reconciler stands for yours, in the recipes for package children.
type reconciler struct {
	client.Client
	children *children.Set
}

// finalizer is the Set's.
var finalizer = finalizers.MustNew("example.com/cleanup")
