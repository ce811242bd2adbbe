package children_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	batchv1ac "k8s.io/client-go/applyconfigurations/batch/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/children/childrentest"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
)

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// exampleOwner stands for a custom resource, such as a Database.
func exampleOwner() client.Object {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}}
}

func examplePod(image string) *corev1ac.PodSpecApplyConfiguration {
	return corev1ac.PodSpec().WithContainers(corev1ac.Container().WithName("main").WithImage(image))
}

func exampleServer(image string) *appsv1ac.StatefulSetApplyConfiguration {
	app := map[string]string{"app": "db"}
	return appsv1ac.StatefulSet("db", "shop").WithSpec(appsv1ac.StatefulSetSpec().WithReplicas(1).
		WithSelector(metav1ac.LabelSelector().WithMatchLabels(app)).
		WithTemplate(corev1ac.PodTemplateSpec().WithLabels(app).WithSpec(examplePod(image))))
}

func exampleMigration(image string) *batchv1ac.JobApplyConfiguration {
	return batchv1ac.Job("migrate", "shop").WithSpec(batchv1ac.JobSpec().
		WithTemplate(corev1ac.PodTemplateSpec().WithSpec(examplePod(image).WithRestartPolicy(corev1.RestartPolicyNever))))
}

// The settings can't be rendered for now. They stay as they are, and the other child proceeds.
func ExampleKeep() {
	ctx, owner := context.Background(), exampleOwner()
	set, _ := exampleSet(owner)
	_, err := set.Sync(ctx, owner, children.Apply(corev1ac.ConfigMap("settings", "shop").WithData(map[string]string{"mode": "fast"})))
	exitOn(err)

	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "settings"}}
	report, err := set.Sync(ctx, owner, children.Keep(settings), children.Apply(exampleServer("db:1")))
	fmt.Println("created:", report.Created, "deleted:", report.Deleted, err)
	fmt.Println(settings.Data)
	// Output:
	// created: [StatefulSet.apps/shop/db] deleted: [] <nil>
	// map[mode:fast]
}

// A claim outlives its owner, and a new owner of the same name gets it back.
func ExampleRetain() {
	ctx, owner := context.Background(), exampleOwner()
	set, cluster := exampleSet(owner)
	want := children.Apply(corev1ac.PersistentVolumeClaim("data", "shop"), children.Retain())
	report, err := set.Sync(ctx, owner, want)
	fmt.Println("created:", report.Created, err)

	exitOn(cluster.Delete(ctx, owner, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	exitOn(cluster.Collect(ctx))
	exitOn(cluster.Get(ctx, client.ObjectKeyFromObject(owner), owner))
	_, err = set.Sync(ctx, owner, want)
	exitOn(err)

	var retained corev1.PersistentVolumeClaimList
	exitOn(cluster.List(ctx, &retained, client.HasLabels{"example.com/owner.retained"}))
	fmt.Println("retained:", retained.Items[0].Name)

	owner = exampleOwner()
	exitOn(cluster.Create(ctx, owner))
	report, err = set.Sync(ctx, owner, want)
	fmt.Println("created:", report.Created, err)
	// Output:
	// created: [PersistentVolumeClaim/shop/data] <nil>
	// retained: data
	// created: [] <nil>
}

// A scale-down keeps the claims, and a delete goes by the owner's policy.
func ExampleConfig_deleteData() {
	ctx, owner := context.Background(), exampleOwner()
	owner.SetLabels(map[string]string{"deletion-policy": "Delete"}) // in a custom resource, a field of the spec
	cluster := childrentest.New(nil, owner)
	set, err := children.New(children.Config{
		Owner:     &appsv1.Deployment{},
		Kinds:     []client.Object{&corev1.PersistentVolumeClaim{}},
		Marker:    hashkey.MustNewMarker("example.com/owner"),
		Finalizer: finalizers.MustNew("example.com/cleanup"),
		Client:    cluster, Live: cluster,
		DeleteData: func(owner, _ client.Object) bool {
			return owner.GetDeletionTimestamp() != nil && owner.GetLabels()["deletion-policy"] == "Delete"
		},
	})
	exitOn(err)
	pass := func(replicas int) {
		exitOn(cluster.Get(ctx, client.ObjectKeyFromObject(owner), owner))
		var want []children.Child
		for i := range replicas {
			want = append(want, children.Apply(corev1ac.PersistentVolumeClaim(fmt.Sprint("data-", i), "shop"), children.Retain()))
		}
		report, err := set.Sync(ctx, owner, want...)
		fmt.Println("retained:", report.Retained, "deleted:", report.Deleted, err)
	}
	pass(2)
	pass(1)
	exitOn(cluster.Delete(ctx, owner))
	pass(1)
	// Output:
	// retained: [] deleted: [] <nil>
	// retained: [PersistentVolumeClaim/shop/data-1] deleted: [] <nil>
	// retained: [] deleted: [PersistentVolumeClaim/shop/data-0 PersistentVolumeClaim/shop/data-1] <nil>
}

// The bucket's own controller needs the credentials until it has removed its finalizer.
func ExampleDeleteFirst() {
	ctx, owner := context.Background(), exampleOwner()
	set, cluster := exampleSet(owner)
	bucket := corev1ac.ConfigMap("bucket", "storage").WithFinalizers("storage.example.com/empty-bucket")
	credentials := corev1ac.Secret("credentials", "storage")

	_, err := set.Sync(ctx, owner, children.Apply(credentials), children.Apply(bucket, children.DeleteFirst()))
	exitOn(err)
	report, err := set.Sync(ctx, owner)
	fmt.Println(report.Deleted, err)

	stored := &corev1.ConfigMap{}
	exitOn(cluster.Get(ctx, client.ObjectKey{Namespace: "storage", Name: "bucket"}, stored))
	stored.Finalizers = nil
	exitOn(cluster.Update(ctx, stored))
	report, err = set.Sync(ctx, owner)
	fmt.Println(report.Deleted, err)
	// Output:
	// [ConfigMap/storage/bucket] <nil>
	// [Secret/storage/credentials] <nil>
}

// The server keeps running its old version until the migration has succeeded.
func ExampleAwait() {
	ctx, owner := context.Background(), exampleOwner()
	set, cluster := exampleSet(owner)
	_, err := set.Sync(ctx, owner, children.Apply(exampleServer("db:1")))
	exitOn(err)
	migration, server := exampleMigration("db:2"), exampleServer("db:2")

	succeeded := func(job *batchv1.Job) bool {
		return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Type == batchv1.JobComplete && c.Status == corev1.ConditionTrue
		})
	}
	job := &batchv1.Job{}
	want := []children.Child{
		children.Apply(migration, children.Await(succeeded), children.Into(job)),
		children.Apply(server),
	}
	report, err := set.Sync(ctx, owner, want...)
	fmt.Println("updated:", report.Updated, "pending:", report.Pending, err)

	job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
	exitOn(cluster.Status().Update(ctx, job))
	report, err = set.Sync(ctx, owner, want...)
	fmt.Println("updated:", report.Updated, "pending:", report.Pending, err)
	// Output:
	// updated: [] pending: [StatefulSet.apps/shop/db Job.batch/shop/migrate] <nil>
	// updated: [StatefulSet.apps/shop/db] pending: [] <nil>
}

// The old version's readiness is not taken for the new one's.
func ExampleInto() {
	ctx, owner := context.Background(), exampleOwner()
	set, cluster := exampleSet(owner)
	pass := func(server *appsv1ac.StatefulSetApplyConfiguration) *appsv1.StatefulSet {
		pods := &appsv1.StatefulSet{}
		_, err := set.Sync(ctx, owner, children.Apply(server, children.Into(pods)))
		ready := pods.UID != "" && pods.Status.ObservedGeneration == pods.Generation &&
			pods.Status.UpdatedReplicas == *pods.Spec.Replicas && pods.Status.ReadyReplicas == *pods.Spec.Replicas
		fmt.Println("ready:", ready, err)
		return pods
	}
	pods := pass(exampleServer("db:1"))
	pods.Status = appsv1.StatefulSetStatus{ObservedGeneration: pods.Generation, UpdatedReplicas: 1, ReadyReplicas: 1}
	exitOn(cluster.Status().Update(ctx, pods))
	pass(exampleServer("db:1"))
	pass(exampleServer("db:2"))
	// Output:
	// ready: false <nil>
	// ready: true <nil>
	// ready: false <nil>
}

// An upgrade leaves the replicas as an autoscaler has set them.
func ExampleCreateOnly() {
	ctx, owner := context.Background(), exampleOwner()
	set, cluster := exampleSet(owner)
	pods := &appsv1.StatefulSet{}
	pass := func(server *appsv1ac.StatefulSetApplyConfiguration) {
		_, err := set.Sync(ctx, owner, children.Apply(server, children.CreateOnly("spec", "replicas"), children.Into(pods)))
		exitOn(err)
		fmt.Println(*pods.Spec.Replicas, "of", pods.Spec.Template.Spec.Containers[0].Image)
	}
	pass(exampleServer("db:1"))
	pods.Spec.Replicas = ptr.To[int32](5)
	exitOn(cluster.Update(ctx, pods, client.FieldOwner("autoscaler")))
	pass(exampleServer("db:2"))
	// Output:
	// 1 of db:1
	// 5 of db:2
}

// A Job's image can't be changed.
func ExampleReplace() {
	ctx, owner := context.Background(), exampleOwner()
	set, cluster := exampleSet(owner)
	_, err := set.Sync(ctx, owner, children.Apply(exampleMigration("db:1")))
	exitOn(err)
	migration := exampleMigration("db:2")
	_, err = set.Sync(ctx, owner, children.Apply(migration))
	fmt.Println("invalid:", apierrors.IsInvalid(err))

	want := children.Apply(migration, children.Replace(metav1.DeletePropagationForeground))
	report, err := set.Sync(ctx, owner, want)
	fmt.Println("pending:", report.Pending, err)

	exitOn(cluster.Collect(ctx))
	report, err = set.Sync(ctx, owner, want)
	fmt.Println("created:", report.Created, err)
	// Output:
	// invalid: true
	// pending: [Job.batch/shop/migrate] <nil>
	// created: [Job.batch/shop/migrate] <nil>
}

func ExampleRemote() {
	ctx, owner := context.Background(), exampleOwner()
	hub, edge := childrentest.New(nil, owner), childrentest.New(nil)
	set, err := children.New(children.Config{
		Owner:     &appsv1.Deployment{},
		Kinds:     []client.Object{&corev1.ConfigMap{}},
		Marker:    hashkey.MustNewMarker("example.com/edge-1"),
		Finalizer: finalizers.MustNew("example.com/edge-1"),
		Client:    hub, Live: hub,
		Remote: &children.Remote{Client: edge, Live: edge}, // Watch needs Cache too
	})
	exitOn(err)

	exitOn(hub.Get(ctx, client.ObjectKeyFromObject(owner), owner))
	config := &corev1.ConfigMap{}
	report, err := set.Sync(ctx, owner, children.Apply(corev1ac.ConfigMap("db", "shop"), children.Into(config)))
	fmt.Println("created:", report.Created, err)
	fmt.Println("refs:", config.OwnerReferences, "the owner's finalizers:", owner.GetFinalizers())

	exitOn(hub.Delete(ctx, owner))
	exitOn(hub.Get(ctx, client.ObjectKeyFromObject(owner), owner))
	report, err = set.Sync(ctx, owner)
	fmt.Println("deleted:", report.Deleted, err)
	// Output:
	// created: [ConfigMap/shop/db] <nil>
	// refs: [] the owner's finalizers: [example.com/edge-1]
	// deleted: [ConfigMap/shop/db] <nil>
}
