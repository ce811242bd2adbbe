// Package workloads plays the controllers of StatefulSets, Deployments, ReplicaSets, DaemonSets and Jobs, and a kubelet
// on which every pod starts.
package workloads

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Run gives each workload a turn, in which it gets as far as it can. One workload's error holds back no other.
func Run(ctx context.Context, c client.Client) error {
	var (
		sets        appsv1.StatefulSetList
		pods        corev1.PodList
		claims      corev1.PersistentVolumeClaimList
		deployments appsv1.DeploymentList
		replicaSets appsv1.ReplicaSetList
		daemonSets  appsv1.DaemonSetList
		jobs        batchv1.JobList
	)
	for _, list := range []client.ObjectList{&sets, &pods, &claims, &deployments, &replicaSets, &daemonSets, &jobs} {
		if err := c.List(ctx, list); err != nil {
			return fmt.Errorf("reading a %T: %w", list, err)
		}
	}
	w := &world{Client: c, pods: byKey(pods.Items), claims: byKey(claims.Items)}
	return errors.Join(
		each(ctx, claims.Items, w.unprotect), // before the sets, since a pod waits for its terminating claim to go
		each(ctx, sets.Items, w.runStatefulSet),
		each(ctx, deployments.Items, w.runDeployment),
		each(ctx, replicaSets.Items, w.runReplicaSet),
		each(ctx, daemonSets.Items, w.runDaemonSet),
		each(ctx, jobs.Items, w.runJob),
	)
}

// A world has the pods and claims as they were listed, with the writes of this Run.
type world struct {
	client.Client
	pods   map[client.ObjectKey]*corev1.Pod
	claims map[client.ObjectKey]*corev1.PersistentVolumeClaim
}

type pointer[T any] interface {
	*T
	client.Object
}

func byKey[T any, P pointer[T]](items []T) map[client.ObjectKey]P {
	objs := make(map[client.ObjectKey]P, len(items))
	for i := range items {
		obj := P(&items[i])
		objs[client.ObjectKeyFromObject(obj)] = obj
	}
	return objs
}

func each[T any, P pointer[T]](ctx context.Context, items []T, run func(context.Context, P) error) error {
	var errs []error
	for i := range items {
		obj := P(&items[i])
		if err := run(ctx, obj); err != nil {
			errs = append(errs, fmt.Errorf("%s %s: %w", reflect.TypeFor[T]().Name(), client.ObjectKeyFromObject(obj), err))
		}
	}
	return errors.Join(errs...)
}

// setStatus stores a new value of obj's status, unless it is the old one.
func setStatus[S any](ctx context.Context, c client.Client, obj client.Object, status *S, value S) error {
	if reflect.DeepEqual(*status, value) {
		return nil
	}
	*status = value
	return c.Status().Update(ctx, obj)
}
