// Package kinship holds identity and ownership primitives for Kubernetes
// controllers. It has no code of its own. Import the package for your job:
//
//   - [github.com/kinship/kinship/children] keeps an owner's children with one
//     call. Start there if you use controller-runtime. It is a module of its own,
//     and is built from the five packages below.
//   - [github.com/kinship/kinship/names] identifies objects, and gives
//     children valid names that don't collide.
//   - [github.com/kinship/kinship/hashkey] ties a child to its owner where an
//     ownerRef can't, and hashes a spec to tell when it has changed.
//   - [github.com/kinship/kinship/ownership] reads and writes ownerRefs, adopts
//     by selector, and finds the policy whose targetRef applies to a pod.
//   - [github.com/kinship/kinship/finalizers] adds and removes one finalizer
//     without losing anybody else's.
//   - [github.com/kinship/kinship/labels] sets, inherits and removes labels
//     and annotations without disturbing anybody else's.
//
// The five packages do no I/O and import no client library.
//
// Other packages serve narrower jobs. ownership/hierarchy checks whether copying
// objects down a tree of namespaces would overwrite a user's object.
// hashkey/karmada reads Karmada's labels, for a migration. For unit tests,
// children/childrentest finds ownership faults in any reconciler, and
// ownership/ownershiptest builds chains of owners. The command cmd/kubectl-kinship
// finds broken ownership in a cluster.
package kinship
