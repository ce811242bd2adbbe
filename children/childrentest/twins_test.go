package childrentest_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kinship/kinship/children/childrentest"
)

// twins checks that a reconciler with a fault fails under hazard alone, with one paragraph that has the texts, and that
// its mended twin passes. The other hazards are those that the story builds on.
func twins(t *testing.T, scenario func(faulty bool) childrentest.Scenario, hazard childrentest.Hazard, others []childrentest.Hazard, texts ...string) {
	t.Helper()
	tried := append(slices.Clone(others), hazard)
	report := fails(t, trying(scenario(true), tried...), append(texts, "The reconciler has a fault.")...)
	assert.Equal(t, []childrentest.Hazard{hazard}, failed(report), report)
	passes(t, trying(scenario(false), tried...))
}

var (
	deleting  = []childrentest.Hazard{childrentest.BackgroundDelete}
	shrinking = []childrentest.Hazard{childrentest.UnwantedChild}
	editing   = []childrentest.Hazard{childrentest.EditedOwner}
)

// finalized is everyPass for a reconciler that has a finalizer, and runs cleanUp before it removes that.
func finalized(body, cleanUp func(pass) error) childrentest.Scenario {
	return everyPass(func(p pass) error {
		switch {
		case p.owner.DeletionTimestamp == nil && controllerutil.AddFinalizer(p.owner, carefulFinalizer):
			return p.Update(p.ctx, p.owner)
		case p.owner.DeletionTimestamp == nil:
			return body(p)
		case !controllerutil.RemoveFinalizer(p.owner, carefulFinalizer):
			return nil
		}
		if err := cleanUp(p); err != nil {
			return err
		}
		return p.Update(p.ctx, p.owner)
	})
}

// stateful is finalized with a StatefulSet, which Shrink scales from two replicas to one.
func stateful(body, cleanUp func(pass) error) childrentest.Scenario {
	s := finalized(body, cleanUp)
	s.Shrink, s.Advance = dropExtra, childrentest.RunWorkloads
	return s
}

// protectable lets a user set a policy that keeps the claims.
func protectable(s childrentest.Scenario) childrentest.Scenario {
	s.Protect = func(owner client.Object) { owner.(*corev1.ConfigMap).Data["keep"] = "yes" }
	s.Retained = isClaim
	return s
}

func (p pass) keeps() bool { return p.owner.Data["keep"] != "" }

func (p pass) replicas() int32 {
	if p.owner.Data["extra"] == "" {
		return 1
	}
	return 2
}

func (p pass) selector() map[string]string { return map[string]string{"instance": p.owner.Name} }

func (p pass) putSet() error { return p.putSetWith(func(*appsv1.StatefulSet) {}) }

func (p pass) putSetWith(mutate func(*appsv1.StatefulSet)) error {
	set := &appsv1.StatefulSet{ObjectMeta: p.meta(p.owner.Name)}
	return p.put(set, func() {
		set.Spec.Replicas, set.Spec.Template = ptr.To(p.replicas()), podsOf(p.version())
		set.Spec.Selector, set.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: p.selector()}, p.selector()
		if set.UID == "" {
			set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}
		}
		mutate(set)
	})
}

const (
	keepClaims = appsv1.RetainPersistentVolumeClaimRetentionPolicyType
	dropClaims = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
)

func retention(whenScaled, whenDeleted appsv1.PersistentVolumeClaimRetentionPolicyType) func(*appsv1.StatefulSet) {
	return func(set *appsv1.StatefulSet) {
		set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: whenScaled, WhenDeleted: whenDeleted}
	}
}

func (p pass) ownsClaim(c *corev1.PersistentVolumeClaim) bool {
	return c.Namespace == p.owner.Namespace && c.Labels["instance"] == p.owner.Name &&
		regexp.MustCompile(`^data-`+p.owner.Name+`-\d+$`).MatchString(c.Name)
}

func (p pass) deleteClaims(match func(*corev1.PersistentVolumeClaim) bool) error {
	var claims corev1.PersistentVolumeClaimList
	err := p.List(p.ctx, &claims)
	for _, c := range claims.Items {
		if match(&c) {
			err = errors.Join(err, p.Delete(p.ctx, &c))
		}
	}
	return err
}

// sweeping deletes its claims with the owner. The faulty twin goes by match.
func sweeping(match func(pass, *corev1.PersistentVolumeClaim) bool) func(bool) childrentest.Scenario {
	return func(faulty bool) childrentest.Scenario {
		return stateful(pass.putSet, func(p pass) error {
			return p.deleteClaims(func(c *corev1.PersistentVolumeClaim) bool {
				if faulty {
					return match(p, c)
				}
				return p.ownsClaim(c)
			})
		})
	}
}

func TestDeletingClaimsByALabelAloneIsFound(t *testing.T) {
	byLabel := sweeping(func(p pass, c *corev1.PersistentVolumeClaim) bool { return c.Labels["instance"] == p.owner.Name })
	twins(t, byLabel, childrentest.Bystander, deleting, "PersistentVolumeClaim/shop/users-own")
	twins(t, byLabel, childrentest.CopiedChild, deleting, "PersistentVolumeClaim/shop/users-copy")
}

func TestDeletingClaimsByTheStartOfTheirNameIsFound(t *testing.T) {
	twins(t, sweeping(func(p pass, c *corev1.PersistentVolumeClaim) bool {
		return strings.HasPrefix(c.Name, "data-"+p.owner.Name+"-")
	}),
		childrentest.SiblingOwner, deleting, "It mixes up two owners in one namespace.", "PersistentVolumeClaim/shop/data-web-2-0 is wanted, and was deleted")
}

func TestCleaningUpByThePresentSpecIsFound(t *testing.T) {
	twins(t, sweeping(func(p pass, c *corev1.PersistentVolumeClaim) bool {
		return p.ownsClaim(c) && c.Name < fmt.Sprintf("data-web-%d", p.replicas())
	}), childrentest.BackgroundDelete, shrinking, "PersistentVolumeClaim/shop/data-web-1 is not wanted, and is never deleted", "present spec")
}

func TestClaimsThatAreAlwaysLeftAreNoLeak(t *testing.T) {
	passes(t, trying(stateful(pass.putSet, func(pass) error { return nil }), childrentest.BackgroundDelete, childrentest.UnwantedChild, childrentest.Restore))
}

func TestAShrinkThatOnlyLowersReplicasFindsTheWrongClaimDeleted(t *testing.T) {
	twins(t, func(faulty bool) childrentest.Scenario {
		return stateful(func(p pass) error {
			surplus := "data-web-1"
			if faulty {
				surplus = "data-web-0"
			}
			return errors.Join(p.putSet(), p.deleteClaims(func(c *corev1.PersistentVolumeClaim) bool {
				return c.Name == surplus && p.replicas() == 1 && p.exists(&corev1.PersistentVolumeClaim{ObjectMeta: p.meta("data-web-1")})
			}))
		}, func(pass) error { return nil })
	}, childrentest.UnwantedChild, nil, "PersistentVolumeClaim/shop/data-web-0 is wanted, and was deleted")
}

func TestAShrinkMayRemoveOnlyPods(t *testing.T) {
	withoutClaims := func(p pass) error {
		return p.putSetWith(func(set *appsv1.StatefulSet) { set.Spec.VolumeClaimTemplates = nil })
	}
	passes(t, trying(stateful(withoutClaims, func(pass) error { return nil }), childrentest.UnwantedChild))
}

func TestGoingByARecordedPolicyIsFound(t *testing.T) {
	twins(t, func(faulty bool) childrentest.Scenario {
		return protectable(stateful(func(p pass) error {
			return p.putSetWith(func(set *appsv1.StatefulSet) { set.Annotations["keep"] = p.owner.Data["keep"] })
		}, func(p pass) error {
			keep := p.keeps()
			if set := (&appsv1.StatefulSet{ObjectMeta: p.meta(p.owner.Name)}); faulty && p.exists(set) {
				keep = set.Annotations["keep"] != ""
			}
			return p.deleteClaims(func(c *corev1.PersistentVolumeClaim) bool { return !keep && p.ownsClaim(c) })
		}))
	}, childrentest.LatePolicy, slices.Concat(deleting, shrinking), "by a policy that the user has since changed", "data-web-0 must be retained, and was deleted")
}

// policy maps the owner's policy to a StatefulSet's.
func (p pass) policy() appsv1.PersistentVolumeClaimRetentionPolicyType {
	if p.keeps() {
		return keepClaims
	}
	return dropClaims
}

func TestAPolicyThatNeverReachesTheStatefulSetIsFoundWithoutLatePolicy(t *testing.T) {
	for _, hazard := range []childrentest.Hazard{childrentest.BackgroundDelete, childrentest.ForegroundDelete, childrentest.UnwantedChild} {
		twins(t, func(faulty bool) childrentest.Scenario {
			return protectable(stateful(func(p pass) error {
				if faulty {
					return p.putSetWith(retention(dropClaims, dropClaims))
				}
				return p.putSetWith(retention(p.policy(), p.policy()))
			}, func(pass) error { return nil }))
		}, hazard, nil, "changed by Protect", "must be retained, and was deleted")
	}
}

func TestScalingDownBeforeThePolicyIsWrittenIsFound(t *testing.T) {
	twins(t, func(faulty bool) childrentest.Scenario {
		return protectable(stateful(func(p pass) error {
			if faulty {
				if err := p.putSet(); err != nil {
					return err
				}
			}
			return p.putSetWith(retention(p.policy(), keepClaims))
		}, func(pass) error { return nil }))
	}, childrentest.LatePolicy, shrinking, "act after each write", "data-web-1 must be retained, and was deleted")
}

// mapped gives the owner's policy to the StatefulSet, also in its finalizer, which may wait until the set has seen it.
func mapped(waits bool) childrentest.Scenario {
	put := func(p pass) error { return p.putSetWith(retention(keepClaims, p.policy())) }
	return protectable(stateful(put, func(p pass) error {
		set := &appsv1.StatefulSet{ObjectMeta: p.meta("web")}
		if !p.exists(set) {
			return nil
		}
		if err := put(p); err != nil || !waits || p.exists(set) && set.Status.ObservedGeneration == set.Generation {
			return err
		}
		return errors.New("the StatefulSet has not seen its policy")
	}))
}

func TestReleasingTheOwnerBeforeTheStatefulSetHasSeenItsPolicyIsFound(t *testing.T) {
	twins(t, func(faulty bool) childrentest.Scenario { return mapped(!faulty) },
		childrentest.LatePolicy, deleting, "faster than any controller", "data-web-0 must be retained, and was deleted")
}

func TestNoFinalizerSavesTheClaimsThatAStatefulSetWasToDelete(t *testing.T) {
	fails(t, trying(mapped(true), childrentest.LatePolicy, childrentest.ForegroundDelete),
		"LatePolicy: PersistentVolumeClaim/shop/data-web-0 must be retained", "in the foreground", "leave that policy at Retain")
	fails(t, trying(mapped(true), childrentest.LatePolicy, childrentest.BackgroundDelete, childrentest.UnwantedChild),
		"LatePolicy: PersistentVolumeClaim/shop/data-web-1 must be retained", "edited by Shrink, later changed by Protect")
}

func TestAStatefulSetThatDeletesAUsersClaimIsNoFaultOfTheReconciler(t *testing.T) {
	passes(t, trying(stateful(func(p pass) error {
		return p.putSetWith(retention(keepClaims, dropClaims))
	}, func(pass) error { return nil }), childrentest.TakenName, childrentest.BackgroundDelete))
}

// Between two copies this does nothing, since both have the same policy.
func TestHarmToANamesakeWithAnotherPolicyIsFound(t *testing.T) {
	scenario := func(faulty bool) childrentest.Scenario {
		return protectable(stateful(func(p pass) error {
			var claims corev1.PersistentVolumeClaimList
			err := errors.Join(p.putSet(), p.List(p.ctx, &claims, client.MatchingLabels(p.selector())))
			for _, c := range claims.Items {
				switch marked := c.Labels["keep"] != ""; {
				case p.ownsClaim(&c) && p.keeps() && !marked:
					c.Labels["keep"] = "yes"
					err = errors.Join(err, p.Update(p.ctx, &c))
				case faulty && !p.keeps() && marked: // a leftover of an earlier owner, it thinks
					err = errors.Join(err, p.Delete(p.ctx, &c))
				}
			}
			return err
		}, func(pass) error { return nil }))
	}
	twins(t, scenario, childrentest.NamesakeOwner, nil, "same name in different namespaces", "shop/data-web-0 must be retained, and was deleted")

	copies := scenario(true)
	copies.Protect, copies.Retained = nil, nil
	passes(t, trying(copies, childrentest.NamesakeOwner))
}

func TestReplacingAChildAfterFailedUpdatesIsFound(t *testing.T) {
	for attempts, when := range map[int]string{1: "is refused once", 2: "is refused for several passes"} {
		twins(t, func(faulty bool) childrentest.Scenario {
			s := whileLive(func(p pass) (err error) {
				for range attempts {
					if err = p.putServer(); err == nil {
						return nil
					}
				}
				if faulty {
					return p.drop(&appsv1.Deployment{ObjectMeta: p.meta("server")})
				}
				return err
			})
			s.Edit = upgrade
			return s
		}, childrentest.RefusedWrite, editing, "It deletes a child when a write fails.", when, "refused (ServiceUnavailable)")
	}
}

func TestDroppingOthersAnnotationsIsFound(t *testing.T) {
	twins(t, func(faulty bool) childrentest.Scenario {
		return whileLive(func(p pass) error {
			account := &corev1.ServiceAccount{ObjectMeta: p.meta("web")}
			return p.put(account, func() {
				if faulty {
					account.Annotations = map[string]string{ownName: account.Annotations[ownName]}
				}
			})
		})
	}, childrentest.ConcurrentWrite, nil, "ServiceAccount/shop/web lost another controller's marks: annotation")
}

// The patch has no resourceVersion, so a label that comes just before it is left alone.
func TestDroppingOthersLabelsOnlyAtTheNextEditIsFound(t *testing.T) {
	twins(t, func(faulty bool) childrentest.Scenario {
		s := whileLive(func(p pass) error {
			account := &corev1.ServiceAccount{ObjectMeta: p.meta("web")}
			if err := p.put(account, func() {}); err != nil || account.Labels["version"] == p.version() {
				return err
			}
			before := account.DeepCopy()
			if faulty && account.Labels["version"] != "" {
				account.Labels = nil
			}
			metav1.SetMetaDataLabel(&account.ObjectMeta, "version", p.version())
			return p.Patch(p.ctx, account, client.MergeFrom(before))
		})
		s.Edit = upgrade
		return s
	}, childrentest.ConcurrentWrite, editing, "lost another controller's marks: label", "and the owner is changed by Edit")
}

func TestDeletingByANameThatIsNeverCreatedIsFound(t *testing.T) {
	for name, remove := range map[string]func(pass, client.Object) error{
		"at once": func(p pass, obj client.Object) error { return client.IgnoreNotFound(p.Delete(p.ctx, obj)) },
		"if it exists": func(p pass, obj client.Object) error {
			if !p.exists(obj) {
				return nil
			}
			return p.Delete(p.ctx, obj)
		},
	} {
		t.Run(name, func(t *testing.T) {
			twins(t, func(faulty bool) childrentest.Scenario {
				return finalized(pass.putAccount, func(p pass) error {
					p.exists(&corev1.Secret{ObjectMeta: p.meta("No Such Name")})
					metrics := &corev1.Service{ObjectMeta: p.meta("web-metrics")}
					if faulty {
						return remove(p, metrics)
					}
					return p.drop(metrics)
				})
			}, childrentest.TakenName, deleting, "Service/shop/web-metrics is somebody else's, and was deleted")
		})
	}
}

// The mended twin has an object whose only job is to lose its ref.
func TestMissingAnOrphaningDeleteForWantOfARefIsFound(t *testing.T) {
	twins(t, func(faulty bool) childrentest.Scenario {
		return finalized(func(p pass) error {
			if !faulty {
				if err := p.putAccount(); err != nil {
					return err
				}
			}
			return p.store(p.claim(), func() error { return nil })
		}, func(p pass) error {
			sign := &corev1.ServiceAccount{ObjectMeta: p.meta("web")}
			if slices.Contains(p.owner.Finalizers, metav1.FinalizerOrphanDependents) || p.exists(sign) && len(sign.OwnerReferences) == 0 {
				return nil
			}
			return p.drop(p.claim())
		})
	}, childrentest.OrphanDelete, nil, "the garbage collector finishes first", "PersistentVolumeClaim/shop/data is orphaned, and was deleted")
}

// The faulty twin removes the ref as soon as it sees the new policy, which is too late.
func TestARefThatStandsForThePolicyIsFoundInAForegroundDelete(t *testing.T) {
	twins(t, func(faulty bool) childrentest.Scenario {
		keep := func(p pass) error {
			claim := p.claim()
			if faulty && !p.keeps() {
				return p.put(claim, func() {})
			}
			return p.store(claim, func() error { claim.OwnerReferences = nil; return nil })
		}
		return protectable(finalized(keep, func(p pass) error {
			if p.keeps() {
				return keep(p)
			}
			return p.drop(p.claim())
		}))
	}, childrentest.LatePolicy, []childrentest.Hazard{childrentest.ForegroundDelete}, "at once deleted in the foreground", "An ownerRef is such a record")
}

func TestLeavingAPasswordIsNoLeakOnlyIfAUsersStatefulSetRunsOnTheClaims(t *testing.T) {
	twins(t, func(faulty bool) childrentest.Scenario {
		return stateful(func(p pass) error {
			if err := errors.Join(p.putSet(), p.putAccount()); err != nil {
				return err
			}
			return p.store(&corev1.Secret{ObjectMeta: p.meta("password")}, func() error { return nil })
		}, func(p pass) error {
			var user client.Object = &appsv1.StatefulSet{ObjectMeta: p.meta("web")}
			if faulty {
				user = &corev1.ServiceAccount{ObjectMeta: p.meta("web")}
			}
			if p.exists(user) && !isMarked(user) && p.exists(&corev1.PersistentVolumeClaim{ObjectMeta: p.meta("data-web-1")}) {
				return nil
			}
			return p.drop(&corev1.Secret{ObjectMeta: p.meta("password")})
		})
	}, childrentest.TakenName, deleting, "Secret/shop/password is not wanted, and is never deleted")
}

func TestDeletingTheClaimsOfAUsersStatefulSetIsFound(t *testing.T) {
	twins(t, func(faulty bool) childrentest.Scenario {
		return stateful(pass.putSet, func(p pass) error {
			if set := (&appsv1.StatefulSet{ObjectMeta: p.meta("web")}); !faulty && p.exists(set) && !isMarked(set) {
				return nil
			}
			return p.deleteClaims(p.ownsClaim)
		})
	}, childrentest.TakenName, deleting, "claims of somebody else's StatefulSet", "data-web-0 is somebody else's, and was deleted")
}

// The new StatefulSet makes the claims again, so that the children end as in a clean run.
func TestReplacingAStatefulSetThatTakesItsClaimsAlongIsFound(t *testing.T) {
	twins(t, func(faulty bool) childrentest.Scenario {
		policy := metav1.DeletePropagationOrphan
		if faulty {
			policy = metav1.DeletePropagationBackground
		}
		return replacing(func(p pass, set *appsv1.StatefulSet) error {
			return p.Delete(p.ctx, set, client.PropagationPolicy(policy))
		})
	}, childrentest.EditedOwner, nil, "retention policy delete claims", "data-web-0 is wanted, and was deleted")
}

// replacing has a StatefulSet that deletes its claims, and whose serviceName Edit changes. remove gets the old one.
func replacing(remove func(pass, *appsv1.StatefulSet) error) childrentest.Scenario {
	s := whileLive(func(p pass) error {
		if set := (&appsv1.StatefulSet{ObjectMeta: p.meta("web")}); p.exists(set) && set.Spec.ServiceName != "v"+p.version() {
			return remove(p, set)
		}
		return p.putSetWith(func(set *appsv1.StatefulSet) {
			set.Spec.ServiceName = "v" + p.version()
			retention(keepClaims, dropClaims)(set)
		})
	})
	s.Edit, s.Advance = upgrade, childrentest.RunWorkloads
	return s
}

func TestScalingDownForAStaleOwnerIsFound(t *testing.T) {
	twins(t, func(faulty bool) childrentest.Scenario {
		s := everyPass(func(p pass) error {
			if err := p.confirm(); err != nil && !faulty {
				return client.IgnoreNotFound(err)
			}
			return p.putSetWith(retention(dropClaims, keepClaims))
		})
		s.Shrink, s.Advance = dropExtra, childrentest.RunWorkloads
		return s
	}, childrentest.RewoundCache, shrinking, "retention policy delete claims", "data-web-1 is wanted, and was deleted")
}
