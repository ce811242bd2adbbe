// Package controller reconciles Apps.
package controller

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/kinship/kinship/children"
	webv1 "github.com/kinship/kinship/examples/tutorial/api/v1"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// AppReconciler reconciles an App.
type AppReconciler struct {
	client.Client
	Scheme   *runtime.Scheme
	Recorder events.EventRecorder // optional
	children *children.Set
}

func (r *AppReconciler) setupChildren(live client.Reader) (err error) {
	r.children, err = children.New(children.Config{
		Owner:     &webv1.App{},
		Kinds:     []client.Object{&appsv1.Deployment{}, &corev1.ConfigMap{}},
		Marker:    hashkey.MustNewMarker("web.example.com/owner"),
		Finalizer: finalizers.MustNew("web.example.com/cleanup"),
		Client:    r.Client, Live: live, Events: r.Recorder,
	})
	return err
}

// SetupWithManager sets up the controller with the Manager.
func (r *AppReconciler) SetupWithManager(mgr ctrl.Manager) error {
	if err := r.setupChildren(mgr.GetAPIReader()); err != nil {
		return err
	}
	b := ctrl.NewControllerManagedBy(mgr).For(&webv1.App{}).
		Watches(&corev1.Secret{}, &handler.EnqueueRequestForObject{}) // it has its App's name
	if err := r.children.Watch(context.Background(), mgr, b); err != nil {
		return err
	}
	return b.Complete(r)
}

// +kubebuilder:rbac:groups=web.example.com,resources=apps,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=web.example.com,resources=apps/status,verbs=update
// +kubebuilder:rbac:groups=web.example.com,resources=apps/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=get;create;delete
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Reconcile gives an App the children that it should have.
func (r *AppReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	app := &webv1.App{}
	if err := r.Get(ctx, req.NamespacedName, app); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	want, err := r.want(ctx, app)
	if err != nil && app.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, err
	}
	report, err := r.children.Sync(ctx, app, want...)
	if c, ok := report.Condition("Synced", app.Generation); ok && meta.SetStatusCondition(&app.Status.Conditions, c) {
		err = errors.Join(err, client.IgnoreNotFound(r.Status().Update(ctx, app)))
	}
	return ctrl.Result{}, err
}

func (r *AppReconciler) want(ctx context.Context, app *webv1.App) ([]children.Child, error) {
	secret := &corev1.Secret{}
	if err := r.Get(ctx, client.ObjectKeyFromObject(app), secret); err != nil {
		return nil, err
	}
	server, err := deployment(app)
	if err != nil {
		return nil, err
	}
	name, err := names.Subdomain.Child(names.IDOf(webv1.GroupVersion.WithKind("App").GroupKind(), app), "cert")
	if err != nil {
		return nil, err
	}
	want := []children.Child{children.Apply(server)}
	for _, namespace := range app.Spec.Clients {
		cert := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		want = append(want, children.Update(cert, func() error {
			cert.Data = map[string]string{"tls.crt": string(secret.Data["tls.crt"])}
			return nil
		}))
	}
	return want, nil
}

func deployment(app *webv1.App) (*appsv1ac.DeploymentApplyConfiguration, error) {
	name, nameErr := names.Deployment.Fit(app.Name)
	label, labelErr := names.LabelValue.Fit(app.Name)
	selector := map[string]string{"web.example.com/app": label}
	pod := corev1ac.PodSpec().
		WithVolumes(corev1ac.Volume().WithName("tls").WithSecret(corev1ac.SecretVolumeSource().WithSecretName(app.Name))).
		WithContainers(corev1ac.Container().WithName("server").WithImage(app.Spec.Image).
			WithVolumeMounts(corev1ac.VolumeMount().WithName("tls").WithMountPath("/etc/tls")))
	spec := appsv1ac.DeploymentSpec().
		WithSelector(metav1ac.LabelSelector().WithMatchLabels(selector)).
		WithTemplate(corev1ac.PodTemplateSpec().WithLabels(selector).WithSpec(pod))
	return appsv1ac.Deployment(name, app.Namespace).WithSpec(spec), errors.Join(nameErr, labelErr)
}
