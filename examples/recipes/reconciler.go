package recipes

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/finalizers"
)

// These are for owners of the kind Shop, with ConfigMaps as children. Each other kind of child needs the same verbs.
// +kubebuilder:rbac:groups=example.com,resources=shops,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=example.com,resources=shops/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=get;create;delete

// reconciler stands for yours, in the recipes for package children.
type reconciler struct {
	client.Client
	live     client.Reader // the manager's API reader
	children *children.Set
}

// finalizer is the Set's.
var finalizer = finalizers.MustNew("example.com/cleanup")
