//go:build cluster

package main

import (
	"context"
	"flag"
	"log"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kinship/kinship/internal/testing/controlplane"
)

const (
	// operatorUser has only the permissions of config/rbac.yaml.
	operatorUser = "system:serviceaccount:database-operator:operator"
	markerKey    = "db.example.com/owner"
	hold         = "example.com/hold" // another controller's finalizer

	podReady     = `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`
	podUnready   = `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"False"}]}}`
	podSucceeded = `{"status":{"phase":"Succeeded"}}`
)

var (
	adminConfig *rest.Config
	admin       client.Client
)

func TestMain(m *testing.M) {
	// The stories mostly wait, so the default of one for each core is too few.
	if err := flag.Set("test.parallel", "16"); err != nil {
		log.Fatal(err)
	}
	controlplane.Run(m, func(config *rest.Config) error {
		adminConfig = config
		if _, err := envtest.InstallCRDs(config, envtest.CRDInstallOptions{Paths: []string{"config/crd.yaml"}, ErrorIfPathMissing: true}); err != nil {
			return err
		}
		scheme, err := newScheme()
		if err != nil {
			return err
		}
		if admin, err = client.New(config, client.Options{Scheme: scheme}); err != nil {
			return err
		}
		go startPods(context.Background())
		return controlplane.CreateAll(admin, "config/rbac.yaml")
	})
}

// startPods plays the kubelet for StatefulSets, since the control plane has no nodes. The next round retries what failed.
func startPods(ctx context.Context) {
	for range time.Tick(100 * time.Millisecond) {
		var pods corev1.PodList
		_ = admin.List(ctx, &pods, client.MatchingFields{"status.phase": "Pending"}, client.HasLabels{appsv1.StatefulSetPodNameLabel})
		for _, pod := range pods.Items {
			_ = setPodStatus(ctx, &pod, podReady)
		}
	}
}

func setPodStatus(ctx context.Context, pod *corev1.Pod, status string) error {
	return admin.Status().Patch(ctx, pod, client.RawPatch(types.MergePatchType, []byte(status)))
}

func isRetained(child client.Object) bool { return child.GetLabels()[markerKey+".retained"] != "" }
