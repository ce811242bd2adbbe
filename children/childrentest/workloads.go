package childrentest

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children/internal/workloads"
)

// RunWorkloads plays Kubernetes' workload controllers, in a cluster where every pod starts at once. Use it as
// Scenario.Advance, or call it on a [Cluster] between passes. It writes only what has yet to happen, and the same calls
// give the same objects. The scheme of c must have the core, apps and batch kinds, as client-go's does.
//
// A StatefulSet gets and loses its pods and claims as in Kubernetes 1.34, and its status counts those pods:
//
//   - It follows replicas, ordinals.start, podManagementPolicy, and an updateStrategy's type and partition.
//   - It adopts orphaned pods, and replaces those that have ended or gone. A pod that a test has made unready stays so.
//   - It uses any claim that has the right name, and makes no pod while that claim is terminating.
//   - It sets the refs that persistentVolumeClaimRetentionPolicy asks for. The garbage collector deletes the claims.
//   - It is left alone if its selector does not match its template, which an API server would refuse.
//
// A Deployment, ReplicaSet or DaemonSet gets the status of a finished rollout on one node, and a Job succeeds. They get
// no pods. Those that are terminating, paused or suspended are left alone, and so is a Job that has failed. A
// terminating claim that no pod uses loses the finalizer kubernetes.io/pvc-protection, if it has it.
//
// RunWorkloads binds no claim, and makes no ControllerRevision. So a new pod always has the present template, even
// below a partition, and its controller-revision-hash is not the one that a cluster would compute.
func RunWorkloads(ctx context.Context, c client.Client) error { return workloads.Run(ctx, c) }
