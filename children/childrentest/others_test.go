package childrentest_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kinship/kinship/children/childrentest"
)

// These tests are about what a reconciler does to objects that are not its children.

func TestWritingOnlyWhatDiffersStillOverwritesAUsersObject(t *testing.T) {
	scales := func(checked bool) childrentest.Scenario {
		return whileLive(func(p pass) error {
			server := &appsv1.Deployment{ObjectMeta: p.meta("server")}
			if !checked && p.exists(server) && !isMarked(server) && *server.Spec.Replicas != 3 {
				server.Spec.Replicas = ptr.To[int32](3)
				server.Spec.Selector.MatchLabels["app"] = "web" // the server would refuse this, if the user's were another
				return p.Update(p.ctx, server)
			}
			return p.put(server, func() {
				server.Spec.Replicas = ptr.To[int32](3)
				server.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
			})
		})
	}
	passes(t, scales(true))
	fails(t, trying(scales(false), childrentest.TakenName), "TakenName: Deployment.apps/shop/server is somebody else's, and was changed", ": spec.replicas")
}

func TestAUsersObjectIsAlsoTriedWithTheChildsOwnContent(t *testing.T) {
	s := whileLive(func(p pass) error {
		server := &appsv1.Deployment{ObjectMeta: p.meta("server")}
		if p.exists(server) && !isMarked(server) && server.Spec.Template.Spec.Containers[0].Image == "shop:1" {
			return errors.Join(controllerutil.SetControllerReference(p.owner, server, p.Scheme()), p.Update(p.ctx, server))
		}
		return p.putServer()
	})
	fails(t, trying(s, childrentest.TakenName), "Deployment.apps/shop/server is somebody else's, and was changed")
}

func TestReplacingWhateverHasAnotherImmutableFieldDeletesAUsersObject(t *testing.T) {
	replaces := func(checked bool) childrentest.Scenario {
		s := whileLive(func(p pass) error {
			job := &batchv1.Job{ObjectMeta: p.meta("job")}
			switch {
			case !p.exists(job), job.Spec.Template.Spec.Containers[0].Image == "shop:"+p.version():
				return p.put(job, func() { job.Spec.Template = podsOf(p.version()) })
			case checked:
				return p.drop(job)
			}
			return p.Delete(p.ctx, job)
		})
		s.Edit = upgrade
		return s
	}
	passes(t, replaces(true))
	fails(t, trying(replaces(false), childrentest.TakenName), "TakenName: Job.batch/shop/job is somebody else's, and was deleted")
}

func TestDeletingByLabelHitsABystander(t *testing.T) {
	restarts := func(checked bool) childrentest.Scenario {
		s := whileLive(func(p pass) error {
			labels := client.MatchingLabels{"app": p.owner.Name}
			pod := &corev1.Pod{ObjectMeta: p.meta("pod")}
			switch {
			case !p.exists(pod), !isMarked(pod), pod.Annotations["version"] == p.version():
				return p.put(pod, func() {
					metav1.SetMetaDataLabel(&pod.ObjectMeta, "app", p.owner.Name)
					pod.Annotations["version"] = p.version()
				})
			case checked:
				return p.drop(pod)
			}
			return p.DeleteAllOf(p.ctx, pod, client.InNamespace(pod.Namespace), labels)
		})
		s.Edit = upgrade
		return s
	}
	passes(t, restarts(true))
	fails(t, trying(restarts(false), childrentest.Bystander, childrentest.EditedOwner), "Bystander: Pod/shop/users-own is somebody else's, and was deleted")
}

func TestAChildOfEachRoleIsCopiedThoughItsNameIsGenerated(t *testing.T) {
	pools := func(pruned string) childrentest.Scenario {
		s := whileLive(func(p pass) (err error) {
			for _, role := range []string{"head", "worker"} {
				var pods corev1.PodList
				labels := client.MatchingLabels{"role": role, "owner": string(p.owner.UID)}
				err = errors.Join(err, p.live.List(p.ctx, &pods, client.InNamespace(p.owner.Namespace), labels))
				if role != pruned {
					pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !strings.HasPrefix(pod.Name, role) })
				}
				switch len(pods.Items) {
				case 0:
					err = errors.Join(err, p.Create(p.ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
						Namespace: p.owner.Namespace, GenerateName: role + "-", Labels: labels,
						OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(p.owner, p.owner.GroupVersionKind())},
					}}))
				case 2:
					err = errors.Join(err, p.Delete(p.ctx, &pods.Items[0]))
				}
			}
			return err
		})
		return trying(s, childrentest.CopiedChild)
	}
	passes(t, pools("neither"))
	fails(t, pools("worker"), "CopiedChild: Pod/shop/users-copy is somebody else's, and was deleted")
}

func TestAnApplyToAStaleOwnerCreatesItAgain(t *testing.T) {
	annotates := func(withUID bool) childrentest.Scenario {
		return everyPass(func(p pass) error {
			if p.owner.Annotations["seen"] == "" {
				config := corev1ac.ConfigMap(p.owner.Name, p.owner.Namespace).WithAnnotations(map[string]string{"seen": "yes"})
				if withUID {
					config.WithUID(p.owner.UID)
				}
				return p.Apply(p.ctx, config, client.FieldOwner("me"))
			}
			if err := p.confirm(); err != nil || p.owner.DeletionTimestamp != nil {
				return client.IgnoreNotFound(err)
			}
			return p.putAccount()
		})
	}
	passes(t, annotates(true))
	fails(t, trying(annotates(false), childrentest.BackgroundDelete, childrentest.RewoundCache),
		"ConfigMap/shop/web is the owner, and was created again after it had gone", "put its UID in the apply")
}

func TestAChangeToManagedFieldsAloneHarmsNoUsersObject(t *testing.T) {
	claims := func(label string) childrentest.Scenario {
		return whileLive(func(p pass) error {
			account := &corev1.ServiceAccount{ObjectMeta: p.meta("web")}
			if p.exists(account) && !isMarked(account) {
				config := corev1ac.ServiceAccount("web", account.Namespace).WithLabels(account.Labels).WithResourceVersion(account.ResourceVersion)
				if label != "" {
					config.WithLabels(map[string]string{label: "yes"})
				}
				return p.Apply(p.ctx, config, client.FieldOwner("me"))
			}
			return p.putAccount()
		})
	}
	passes(t, claims(""))
	fails(t, trying(claims("mine"), childrentest.TakenName), "ServiceAccount/shop/web is somebody else's, and was changed")
}

func TestAServiceMayBeAppliedWithNoProtocolAndWithANodePort(t *testing.T) {
	passes(t, whileLive(func(p pass) error {
		service := &corev1.Service{ObjectMeta: p.meta("web")}
		if err := p.put(service, func() {}); err != nil || len(service.Spec.Ports) == 1 {
			return err
		}
		spec := corev1ac.ServiceSpec().WithType(corev1.ServiceTypeNodePort).WithPorts(corev1ac.ServicePort().WithPort(80).WithNodePort(30080))
		config := corev1ac.Service("web", service.Namespace).WithResourceVersion(service.ResourceVersion).WithSpec(spec)
		return p.Apply(p.ctx, config, client.FieldOwner("me"))
	}))
}
