package childrentest_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/childrentest"
)

// careful keeps a Secret for each key of a ConfigMap: in the namespace "vault" if the key starts with "far", and beside
// the ConfigMap otherwise. It uses no kinship. With a fault, it makes the one mistake that this hazard should find.
type careful struct {
	client.Client
	live  client.Reader
	fault childrentest.Hazard
	seen  map[string]bool // only faults use it
}

const (
	carefulFinalizer = "example.com/cleanup"
	ownerName        = "example.com/owner-name"
	ownerNamespace   = "example.com/owner-namespace"
	ownName          = "example.com/own-name"
)

func carefulScenario(fault childrentest.Hazard) childrentest.Scenario {
	s := childrentest.Scenario{
		Owner: &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
			Data:       map[string]string{"near": "1", "far": "2", "far-extra": "3"},
		},
		Shrink: func(owner client.Object) { delete(owner.(*corev1.ConfigMap).Data, "far-extra") },
		New: func(cached client.Client, live client.Reader) reconcile.Reconciler {
			return &careful{cached, live, fault, map[string]bool{}}
		},
	}
	if fault == "" || fault == childrentest.EditedOwner { // the other faults would only take longer
		s.Edit = func(owner client.Object) { owner.(*corev1.ConfigMap).Data["near"] = "edited" }
	}
	return s
}

func (r *careful) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	owner := &corev1.ConfigMap{}
	if err := r.Get(ctx, req.NamespacedName, owner); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{}, r.sync(ctx, owner)
}

func (r *careful) sync(ctx context.Context, owner *corev1.ConfigMap) (err error) {
	var reader client.Reader = r
	if owner.DeletionTimestamp != nil && r.fault != childrentest.LaggingCache {
		reader = r.live
	}
	children, err := r.list(ctx, reader, owner)
	if err != nil {
		return err
	}
	if r.fault == childrentest.RewoundCache && owner.DeletionTimestamp == nil {
		if err := r.prune(ctx, owner, children); err != nil { // before the owner is confirmed
			return err
		}
	}
	live := &corev1.ConfigMap{}
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(owner), live); err != nil {
		return client.IgnoreNotFound(err)
	}
	if live.ResourceVersion != owner.ResourceVersion {
		return errors.New("the cache is behind")
	}
	if owner.DeletionTimestamp != nil {
		return r.cleanUp(ctx, owner, children)
	}

	switch {
	case r.fault == childrentest.Crash: // the finalizer comes after the children
		defer func() { err = errors.Join(err, r.setFinalizer(ctx, owner, controllerutil.AddFinalizer)) }()
	case r.fault == childrentest.RecreatedOwner && r.seen[owner.Namespace+"/"+owner.Name]:
	default:
		if err := r.setFinalizer(ctx, owner, controllerutil.AddFinalizer); err != nil {
			return err
		}
		r.seen[owner.Namespace+"/"+owner.Name] = true
	}
	for _, key := range slices.Sorted(maps.Keys(owner.Data)) {
		err = errors.Join(err, r.keep(ctx, owner, key))
	}
	if err != nil || r.fault == childrentest.UnwantedChild {
		return err
	}
	return r.prune(ctx, owner, children)
}

func wantedSecret(owner *corev1.ConfigMap, key string) *corev1.Secret {
	s := &corev1.Secret{Data: map[string][]byte{"key": []byte(key), "value": []byte(owner.Data[key])}}
	s.Namespace, s.Name = owner.Namespace, owner.Name+"-"+key
	if strings.HasPrefix(key, "far") {
		s.Namespace, s.Name = "vault", owner.Namespace+"-"+s.Name
	} else {
		s.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
	}
	s.Labels = map[string]string{ownerName: owner.Name, ownerNamespace: owner.Namespace}
	s.Annotations = map[string]string{ownName: s.Namespace + "/" + s.Name}
	return s
}

func (r *careful) owns(owner *corev1.ConfigMap, s *corev1.Secret) bool {
	if ref := metav1.GetControllerOf(s); ref != nil && ref.Name != owner.Name {
		return false
	}
	switch recorded := s.Annotations[ownName]; {
	case recorded == s.Namespace+"/"+s.Name:
	case r.fault == childrentest.CopiedChild && recorded != "":
	case r.fault == childrentest.Bystander && recorded == "":
	default:
		return false
	}
	if r.fault != childrentest.NamesakeOwner && s.Labels[ownerNamespace] != owner.Namespace {
		return false
	}
	return s.Labels[ownerName] == owner.Name
}

func (r *careful) list(ctx context.Context, reader client.Reader, owner *corev1.ConfigMap) ([]corev1.Secret, error) {
	var list corev1.SecretList
	err := reader.List(ctx, &list, client.MatchingLabels{ownerName: owner.Name})
	return slices.DeleteFunc(list.Items, func(s corev1.Secret) bool { return !r.owns(owner, &s) }), err
}

func (r *careful) keep(ctx context.Context, owner *corev1.ConfigMap, key string) error {
	want, got := wantedSecret(owner, key), &corev1.Secret{}
	err := r.Get(ctx, client.ObjectKeyFromObject(want), got)
	switch {
	case apierrors.IsNotFound(err):
		err = r.Create(ctx, want)
		if r.fault == childrentest.LostReply && apierrors.IsTimeout(err) {
			return errors.Join(err, r.Delete(ctx, want)) // undoes what it takes for half a write
		}
		return err
	case err != nil:
		return err
	case r.fault == childrentest.TakenName:
		maps.Copy(want.Labels, got.Labels)
	case !r.owns(owner, got):
		return errors.New(got.Name + " is not ours")
	default:
		want.Labels = got.Labels
	}
	changed := string(got.Data["value"]) != owner.Data[key]
	if changed && r.fault == childrentest.EditedOwner {
		return r.delete(ctx, got)
	}
	got.Data, got.Labels = want.Data, want.Labels
	if len(want.OwnerReferences) > 0 && !metav1.IsControlledBy(got, owner) && r.fault != childrentest.Restore {
		changed = true
		if err := controllerutil.SetControllerReference(owner, got, r.Scheme()); err != nil {
			return err
		}
	}
	if r.fault == childrentest.Restart && !r.seen[got.Name] {
		changed, r.seen[got.Name] = true, true
	}
	if !changed && r.fault != childrentest.Resync {
		return nil
	}
	return r.Update(ctx, got)
}

func (r *careful) prune(ctx context.Context, owner *corev1.ConfigMap, children []corev1.Secret) (err error) {
	for _, s := range children {
		if key := string(s.Data["key"]); owner.Data[key] == "" || wantedSecret(owner, key).Name != s.Name {
			err = errors.Join(err, r.delete(ctx, &s))
		}
	}
	return err
}

func (r *careful) delete(ctx context.Context, s *corev1.Secret) error {
	if s.DeletionTimestamp != nil {
		return nil
	}
	return client.IgnoreNotFound(r.Delete(ctx, s, client.Preconditions{UID: &s.UID, ResourceVersion: &s.ResourceVersion}))
}

func (r *careful) cleanUp(ctx context.Context, owner *corev1.ConfigMap, children []corev1.Secret) error {
	orphaning := slices.Contains(owner.Finalizers, metav1.FinalizerOrphanDependents)
	var near, far []corev1.Secret
	for _, s := range children {
		if s.Namespace != owner.Namespace {
			far = append(far, s)
			continue
		}
		near = append(near, s)
		if metav1.GetControllerOf(&s) == nil && r.fault != childrentest.OrphanDelete {
			orphaning = true
		}
	}
	if r.fault == childrentest.ForegroundDelete && len(near) == 0 {
		_ = r.Create(ctx, wantedSecret(owner, "near")) // as if the owner were not terminating
	}
	if !orphaning && slices.Contains(owner.Finalizers, carefulFinalizer) {
		for _, s := range far {
			if err := r.delete(ctx, &s); err != nil {
				return err
			}
		}
		if r.fault == childrentest.BackgroundDelete && len(near) > 0 {
			return nil // waits for the collector, which waits for the owner to go
		}
	}
	return r.setFinalizer(ctx, owner, controllerutil.RemoveFinalizer)
}

func (r *careful) setFinalizer(ctx context.Context, owner *corev1.ConfigMap, edit func(client.Object, string) bool) error {
	before := owner.DeepCopy()
	switch {
	case !edit(owner, carefulFinalizer):
		return nil
	case r.fault == childrentest.ConcurrentWrite:
		return r.Patch(ctx, owner, client.MergeFrom(before)) // replaces the list, with no resourceVersion
	}
	return r.Update(ctx, owner)
}
