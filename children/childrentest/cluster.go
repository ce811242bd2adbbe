package childrentest

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// Cluster is controller-runtime's fake client with what ownership depends on. It is safe for concurrent use.
//
// As on an API server of Kubernetes 1.34:
//
//   - Each object gets a UID of its own, and each write that changes something gets a new resourceVersion. A delete,
//     update, patch or apply that names another UID or resourceVersion fails.
//   - A delete obeys finalizers and the three cascade policies. A terminating object takes no new finalizer.
//   - Names, labels, annotations, finalizers and ownerReferences are validated by the rules of the object's kind. So an
//     object has at most one controller, and on most built-in kinds a finalizer needs a domain and a slash.
//   - Server-side apply merges, removes and conflicts by managedFields, which reads return.
//   - On the kinds that have one, metadata.generation counts changes to the spec, and the start of a deletion.
//   - Status is a subresource. For a custom kind, that is so if its Go type has a Status field, unless [New] is
//     given its CustomResourceDefinition, which then decides.
//   - A write is refused as Invalid if it changes a workload's selector; a Job's template; a StatefulSet's serviceName,
//     volumeClaimTemplates or podManagementPolicy; a binding's roleRef; a Service's clusterIP; a Secret's type; or the
//     data of an immutable Secret or ConfigMap. So is a Service that asks for a nodePort that is taken.
//   - A dry run gets the answer that the write would get. A create is validated before its name is found to be taken.
//   - A port of a Service or container that has no protocol gets TCP, since managedFields name a port by it.
//
// The garbage collector runs only in [Cluster.Collect]. The same calls always give the same UIDs, resourceVersions and
// generated names, and every timestamp is the time of the call to [New].
//
// Cluster does not model:
//
//   - any controller but the garbage collector: a Deployment makes no pods, and deleting a Namespace deletes nothing
//     in it;
//   - admission and authorization: an object's namespace need not exist, and a claim gets no protecting finalizer;
//   - any other default, immutable field or validation outside metadata: a Service is given no clusterIP or nodePort,
//     and to spell out a default in a Job's template is to change it;
//   - the grace period of a pod, or the times in managedFields;
//   - the collector's races and delays: where a real one can reach several outcomes, Collect always reaches the same;
//   - a custom kind's schema: no field is pruned, and apply replaces each list outside metadata whole;
//   - conversion: every version of a kind is served, and shows the same fields;
//   - field selectors other than metadata.name, metadata.namespace and those of [Cluster.IndexField];
//   - the status code for each malformed patch, or strict field validation;
//   - paging, and the past: a watch sends only the changes that follow it.
//
// The scale, eviction and token subresources behave as in the fake client. No others are served.
type Cluster struct {
	client.WithWatch
	server *fakeserver.Server
}

// New returns a Cluster that holds copies of objs. Each keeps its status and, if it has them, its UID, timestamps and
// managedFields. Give an owner a UID if another of objs refers to it.
//
// The Cluster serves the built-in kinds, the kinds in scheme and the kinds of objs. A nil scheme is client-go's. A
// custom kind is namespaced, unless objs has an object of that kind with no namespace, or a CustomResourceDefinition
// that makes the kind cluster-scoped.
//
// If one of objs can't be stored, every request to the Cluster returns an error that says why.
func New(scheme *runtime.Scheme, objs ...client.Object) *Cluster {
	server := fakeserver.New(scheme, objs...)
	return &Cluster{WithWatch: server.WithWatch, server: server}
}

// Collect runs the garbage collector until it has nothing left to do. The collector deletes objects whose owners are
// all gone, removes refs to missing owners from objects that still have an owner, and carries out orphaning and
// foreground deletes. It removes no finalizer but its own two.
//
// As in a real cluster, an owner in another namespace counts as gone. An object is never collected if it has a ref to
// a kind that is not served, or if it is cluster-scoped and has a ref to a namespaced kind.
func (c *Cluster) Collect(ctx context.Context) error { return c.server.Collect(ctx) }

// IndexField registers a field index, so that List answers [client.MatchingFields] as a manager's cache does. It makes
// a Cluster a [client.FieldIndexer].
//
// As in a cache, the index serves only lists of obj's kind and Go type, and it is an error to register it twice. A
// selector that names an index must name only indexes, and ask for equality. Watch and DeleteAllOf go to the API
// server, so they can't use an index. The function extract must not call the Cluster.
func (c *Cluster) IndexField(ctx context.Context, obj client.Object, field string, extract client.IndexerFunc) error {
	return c.server.IndexField(ctx, obj, field, extract)
}
