package children_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/finalizers"
	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

const formerKey = "old.example/owner"

var (
	formerID   = names.MustParseID("Deployment.apps/home/old")
	fromFormer = children.AdoptFrom(formerID)
)

// neighbour returns another Set on w's cluster, with a Marker key and an owner of its own choice.
func (w *world) neighbour(key string, owner client.Object) func(...children.Child) (children.Report, error) {
	config := w.config
	config.Owner, config.Marker, config.Client, config.Live, config.Events = owner, hashkey.MustNewMarker(key), w.Cluster, w.Cluster, nil
	if key != markerKey {
		config.Finalizer = finalizers.MustNew(key)
	}
	set, err := children.New(config)
	require.NoError(w.t, err)
	return func(want ...children.Child) (children.Report, error) { return set.Sync(w.t.Context(), owner, want...) }
}

func (w *world) syncUnder(key string, owner client.Object, want ...children.Child) {
	w.t.Helper()
	_, err := w.neighbour(key, owner)(want...)
	require.NoError(w.t, err)
}

// requireIdle checks that a pass sends no request, also after a restart.
func (w *world) requireIdle(want ...children.Child) {
	w.t.Helper()
	for range 2 {
		assert.Zero(w.t, w.sync(want...))
		require.Empty(w.t, w.requests)
		w.restart()
	}
}

// requireRefused checks that passes fail, and leave an object as it was.
func (w *world) requireRefused(id string, want ...children.Child) (err error) {
	w.t.Helper()
	before := w.stored(id)
	for range 2 {
		_, err = w.try(want...)
		require.Error(w.t, err)
		require.NotNil(w.t, w.stored(id))
		require.Equal(w.t, before.GetResourceVersion(), w.stored(id).GetResourceVersion(), "%v after %v", err, w.requests)
	}
	return err
}

// cutOffAtEachRequest starts afresh for each request of a pass, fails that request and all later ones, and then calls check.
func cutOffAtEachRequest(t *testing.T, start func(*testing.T) (*world, []children.Child), check func(*testing.T, *world)) {
	for n, wasCut := 0, true; wasCut; n++ {
		wasCut = false
		t.Run(fmt.Sprint("after ", n), func(t *testing.T) {
			w, want := start(t)
			w.before = func(string) error {
				if len(w.requests) > n {
					return assert.AnError
				}
				return nil
			}
			_, err := w.try(want...)
			if wasCut, w.before = len(w.requests) > n, nil; !wasCut {
				require.NoError(t, err)
				require.NotZero(t, n)
			}
			w.restart()
			w.rereadOwner()
			check(t, w)
		})
	}
}

func TestAdoptFromLeavesAChildAsIfTheOwnerHadMadeIt(t *testing.T) {
	type move struct {
		key   string
		owner func(*world) (client.Object, names.ID)
	}
	old := func(w *world) (client.Object, names.ID) { return w.newOwner("home", "old"), formerID }
	custom := func(group, kind string) func(*world) (client.Object, names.ID) {
		return func(w *world) (client.Object, names.ID) {
			return create(w, untyped(group+"/v1", kind, "home", "app")), names.ID{Group: group, Kind: kind, Namespace: "home", Name: "app"}
		}
	}
	for name, c := range map[string]move{
		"owner":         {markerKey, old},
		"owner and key": {formerKey, old},
		"kind":          {markerKey, custom("apps", "StatefulSet")},
		"core kind": {formerKey, func(w *world) (client.Object, names.ID) {
			return create(w, &corev1.Pod{ObjectMeta: named("home", "app")}), names.MustParseID("Pod/home/app")
		}},
		"key": {formerKey, func(w *world) (client.Object, names.ID) { return w.owner, ownerID }},
	} {
		for life, l := range map[string]struct {
			namespace          string
			before, after, own []children.Option
		}{
			"by ref":            {namespace: "home"},
			"away":              {namespace: "away"},
			"stays retained":    {"home", []children.Option{retain}, nil, []children.Option{retain}},
			"becomes retained":  {"home", nil, []children.Option{retain}, []children.Option{retain}},
			"was deleted first": {"home", []children.Option{children.DeleteFirst()}, nil, nil},
		} {
			t.Run(name+", "+life, func(t *testing.T) {
				inBothStyles(t, func(t *testing.T, w *world, child style) {
					owner, id := c.owner(w)
					w.syncUnder(c.key, owner, child(l.namespace, "a", strs{"v": "1", "dropped": "1"}, l.before...))
					w.rereadOwner()
					before := w.read(l.namespace, "a")
					want := child(l.namespace, "a", v1, append(l.after, children.AdoptFrom(id))...)
					_ = w.requireRefused("ConfigMap/"+l.namespace+"/a", child(l.namespace, "a", v1, children.Adopt()))
					assert.Contains(t, fmt.Sprint(w.takeEvents()), "Conflict")

					var seen []*corev1.ConfigMap
					w.before = func(string) error { seen = append(seen, w.read(l.namespace, "a")); return nil }
					assert.Equal(t, ids(l.namespace+"/a"), w.sync(want).Updated)
					w.before = nil
					after := w.read(l.namespace, "a")
					assert.Equal(t, before.UID, after.UID)
					assert.Equal(t, v1, after.Data)
					for _, between := range seen {
						if between.ResourceVersion != before.ResourceVersion {
							assert.Equal(t, after.Labels, between.Labels, "one write changes all the marks")
							assert.Equal(t, after.OwnerReferences, between.OwnerReferences)
						}
					}
					w.requireIdle(want)
					w.requireIdle(child(l.namespace, "a", v1, l.after...))
					assert.Empty(t, w.takeEvents())

					w.remove("ConfigMap/" + l.namespace + "/a")
					w.sync(child(l.namespace, "a", v1, l.own...))
					made := w.read(l.namespace, "a")
					assert.Equal(t, made.Labels, after.Labels)
					assert.Equal(t, made.Annotations, after.Annotations)
					assert.Equal(t, made.OwnerReferences, after.OwnerReferences)
				})
			})
		}
	}
}

func TestAdoptFromTakesAnObjectThatHasOnlyTheFormerOwnersRef(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		renamed := children.AdoptFrom(names.MustParseID("Deployment.old.example/home/app"))
		for name, refs := range map[string][]metav1.OwnerReference{
			"controller": {refTo("Deployment", "old", "1", true)},
			"both":       {refTo("Deployment", "old", "1", false), {APIVersion: "old.example/v2", Kind: "Deployment", Name: "app", UID: "2"}},
			"none":       nil,
		} {
			create(w, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "home", Name: name, OwnerReferences: refs}})
			w.sync(child("home", name, v1, fromFormer, renamed))
			stored := w.read("home", name)
			require.Len(t, stored.OwnerReferences, 1, name)
			assert.True(t, metav1.IsControlledBy(stored, w.owner), name)
		}
	})
}

func TestAdoptFromTakesNothingThatAThirdOwnerHas(t *testing.T) {
	ref := func(ref metav1.OwnerReference) func(*world) {
		return func(w *world) {
			w.edit("home", "a", func(m *corev1.ConfigMap) { m.OwnerReferences = append(m.OwnerReferences, ref) })
		}
	}
	for name, claim := range map[string]func(*world){
		"a ref":               ref(refTo("Deployment", "third", "3", false)),
		"a controller":        ref(refTo("Deployment", "third", "3", true)),
		"a namesake by kind":  ref(refTo("StatefulSet", "old", "3", false)),
		"a namesake by group": ref(metav1.OwnerReference{APIVersion: "other.example/v1", Kind: "Deployment", Name: "old", UID: "3"}),
		"an unreadable record": func(w *world) {
			w.edit("home", "a", func(m *corev1.ConfigMap) { m.Annotations[formerKey+".retained"] = "kinship:v9:?" })
		},
		"a stamp": func(w *world) {
			w.edit("home", "a", func(m *corev1.ConfigMap) {
				_, err := hashkey.MustNewMarker("third.example/owner").Stamp(m, names.MustParseID("Deployment.apps/away/old"), hashkey.Adopt())
				require.NoError(w.t, err)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBothStyles(t, func(_ *testing.T, w *world, child style) {
				w.syncUnder(formerKey, w.newOwner("home", "old"), child("home", "a", v1, children.DeleteFirst()))
				claim(w)
				_ = w.requireRefused(homeA, child("home", "a", v2, fromFormer))
			})
		})
	}
}

func TestAdoptFromTakesNoSharedChild(t *testing.T) {
	for _, key := range []string{markerKey, formerKey} {
		inBothStyles(t, func(t *testing.T, w *world, child style) {
			w.syncUnder(key, w.newOwner("home", "old"), child("home", "a", v1, children.Shared()))
			assert.ErrorAs(t, w.requireRefused(homeA, child("home", "a", v2, fromFormer)), new(*hashkey.ConflictError))
		})
	}
}

func TestAFormerOwnerNeitherGetsBackNorDeletesAChildThatHasMoved(t *testing.T) {
	for _, key := range []string{markerKey, formerKey} {
		inBothStyles(t, func(t *testing.T, w *world, child style) {
			old := w.newOwner("home", "old")
			former := w.neighbour(key, old)
			w.syncUnder(key, old, child("home", "a", v1))
			w.sync(child("home", "a", v2, fromFormer))
			moved := w.read("home", "a")
			report, _ := former(child("home", "a", v1, children.Adopt()))
			assert.Contains(t, fmt.Sprint(report.Problems), "Conflict")
			w.syncUnder(key, old)
			require.NoError(t, w.Delete(t.Context(), old))
			w.collect()
			assert.Equal(t, moved, w.read("home", "a"))
		})
	}
}

func TestAChildThatAGoneOwnerRetainedStaysRetained(t *testing.T) {
	for _, key := range []string{markerKey, formerKey} {
		inBothStyles(t, func(t *testing.T, w *world, child style) {
			old := w.newOwner("home", "old")
			w.syncUnder(key, old, child("home", "a", v1, retain))
			w.syncUnder(key, w.terminate(old))
			require.False(t, w.exists(old))
			assert.ErrorIs(t, w.requireRefused(homeA, child("home", "a", v1, fromFormer, children.DeleteFirst())), hashkey.ErrInvalid)
			w.sync(child("home", "a", v1, fromFormer))
			assert.Equal(t, children.Report{Retained: ids("home/a")}, w.sync())
			assert.Empty(t, w.read("home", "a").OwnerReferences)
		})
	}
}

func TestAdoptFromWaitsWhileTheFormerOwnerIsBeingDeleted(t *testing.T) {
	inBothStyles(t, func(t *testing.T, w *world, child style) {
		old := w.newOwner("home", "old")
		w.syncFor(old, child("home", "a", v1, retain))
		old = w.terminate(old)
		before, want := w.read("home", "a"), child("home", "a", v2, fromFormer)
		report := w.sync(want)
		assert.Equal(t, ids("home/a"), report.Pending)
		assert.Contains(t, fmt.Sprint(report.Problems), formerID.String())
		assert.Equal(t, before, w.read("home", "a"))

		w.refuse("get Deployment/home/old", assert.AnError)
		assert.ErrorIs(t, w.requireRefused(homeA, want), assert.AnError)
		w.before = nil
		w.syncFor(old)
		assert.Equal(t, ids("home/a"), w.sync(want).Updated)
	})
}

func TestWatchBringsAPassWhenTheFormerOwnerHasGone(t *testing.T) {
	o := newOperator(t)
	old := o.newOwner("away", "old")
	o.syncUnder(formerKey, old, byApply("home", "a", v1))
	old = o.terminate(old)
	o.run(func() []children.Child {
		return []children.Child{byApply("home", "a", v2, children.AdoptFrom(names.MustParseID("Deployment.apps/away/old")))}
	})
	o.eventually("the owner has looked at its former owner", func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		return slices.Contains(o.requests, "get Deployment/away/old")
	})
	require.Equal(t, v1, o.read("home", "a").Data)
	o.patchAsUser(old, `{"metadata":{"finalizers":null}}`)
	o.awaitData("home", "a", v2)
}

func TestAnOwnerThatIsDeletedBeforeItsChildrenHaveTheNewKeyTellsOfThoseThatStay(t *testing.T) {
	w, fromItself := newWorld(t), children.AdoptFrom(ownerID)
	want := []children.Child{byApply("away", "moved", v1, fromItself), byApply("home", "a", v1, fromItself), byApply("away", "a", v1, fromItself)}
	w.config.Marker = hashkey.MustNewMarker(formerKey)
	w.restart()
	w.sync(want[1:]...)
	w.config.Marker = marker
	w.restart()
	w.sync(want[0])

	w.finishDelete(background, want...)
	assert.Nil(t, w.stored("ConfigMap/away/moved"))
	assert.Nil(t, w.stored(homeA))
	assert.NotNil(t, w.stored("ConfigMap/away/a"))
	events := w.takeEvents()
	require.Len(t, events, 1)
	assert.Regexp(t, "Orphaned .*away/a.* earlier label", events[0])
}

func TestAPasswordStaysWithClaimsThatAreLeftUnderTheEarlierKey(t *testing.T) {
	for _, policy := range []metav1.DeletionPropagation{background, foreground} {
		w, fromItself := newDBWorld(t), children.AdoptFrom(ownerID)
		w.config.Marker = hashkey.MustNewMarker(formerKey)
		w.restart()
		w.startDB(applyDB)
		w.config.Marker = marker
		w.restart()
		secret := bare(dbPassword, children.CreateOnly("data", "password"), retain, children.CreateFirst(), fromItself)
		w.sync(secret)

		w.finishDelete(policy, secret, applyDB(3, fromItself))
		assert.Equal(t, []int{0, 1, 2}, w.ordinals(), policy)
		assert.NotNil(t, w.stored(dbPassword), policy)
		assert.Contains(t, fmt.Sprint(w.takeEvents()), "Orphaned", policy)
	}
}

func TestAMoveThatIsRefusedLeavesTheChildWithItsFormerOwner(t *testing.T) {
	for _, key := range []string{markerKey, formerKey} {
		t.Run(key, func(t *testing.T) {
			w := newWorld(t)
			w.syncUnder(key, w.newOwner("home", "old"), immutable(v1))
			for _, want := range []children.Child{immutable(v2, fromFormer), immutable(v2, fromFormer, retain), byUpdate("home", "a", v2, fromFormer, retain)} {
				assert.ErrorContains(t, w.requireRefused(homeA, want), "immutable")
			}
		})
	}
}

func TestAMoveThatIsCutOffIsFinishedByTheNextPass(t *testing.T) {
	for _, key := range []string{markerKey, formerKey} {
		want := byApply("home", "a", v1, fromFormer)
		cutOffAtEachRequest(t, func(t *testing.T) (*world, []children.Child) {
			w := newWorld(t)
			w.syncUnder(key, w.newOwner("home", "old"), byApply("home", "a", strs{"v": "1", "dropped": "1"}, retain))
			return w, []children.Child{want}
		}, func(t *testing.T, w *world) {
			w.sync(want)
			assert.Equal(t, v1, w.read("home", "a").Data)
			w.requireIdle(want)
			assert.Equal(t, children.Report{Retained: ids("home/a")}, w.sync())
		})
	}
}

func TestClaimsMoveBeforeTheirSetWhereverThePassIsCutOff(t *testing.T) {
	for name, db := range map[string]dbStyle{"Apply": applyDB, "Update": updateDB} {
		for _, key := range []string{markerKey, formerKey} {
			t.Run(name+" "+key, func(t *testing.T) {
				secret := bare(dbPassword, children.CreateOnly("data", "password"), retain, children.CreateFirst(), fromFormer)
				isMoved := func(w *world, id string) bool { return marker.Check(w.stored(id), ownerID) == hashkey.Ours }
				cutOffAtEachRequest(t, func(t *testing.T) (*world, []children.Child) {
					w := newDBWorld(t)
					old := w.newOwner("home", "old")
					w.syncUnder(key, old, password("old"), db(3))
					w.makeClaims(0, 1, 2)
					w.syncUnder(key, old, password("old"), db(3))
					return w, []children.Child{secret, db(3, fromFormer)}
				}, func(t *testing.T, w *world) {
					hasStayed := func(id string) bool { return !isMoved(w, id) }
					assert.False(t, isMoved(w, dbSet) && slices.ContainsFunc(dbClaims(0, 1, 2), hasStayed))
					w.sync(secret, db(3, fromFormer))
					assert.Equal(t, []int{0, 1, 2}, w.ordinals(markerKey, retainedKey, noteKey, claimOfKey))
					for _, id := range append(dbClaims(0, 1, 2), dbSet, dbPassword) {
						assert.True(t, isMoved(w, id), id)
						assert.NotContains(t, fmt.Sprint(w.stored(id).GetAnnotations(), w.stored(id).GetLabels()), formerKey)
					}
					assert.Equal(t, map[string]any{"password": "b2xk"}, w.stored(dbPassword).Object["data"])
					w.reportPods(3)
					w.requireIdle(secret, db(3, fromFormer))
				})
			})
		}
	}
}

func TestASetStaysWithItsFormerOwnerWhileAClaimCannotMove(t *testing.T) {
	forDBs(t, func(t *testing.T, w *world, db dbStyle) {
		old := w.newOwner("home", "old")
		w.syncFor(old, db(2))
		w.makeClaims(0, 1)
		w.syncFor(old, db(2))
		w.refuse("patch "+dbClaim(1), assert.AnError)
		assert.ErrorIs(t, w.requireRefused(dbSet, db(2, fromFormer)), assert.AnError)
	})
}

func TestATakeoverChangesASetsPolicyAndClaimsOnlyIfItSucceeds(t *testing.T) {
	byFormer := func(w *world) {
		old := w.newOwner("home", "old")
		w.syncFor(old, applyDB(1))
		w.makeClaims(0)
		w.syncFor(old, applyDB(1))
	}
	by := func(manager string) func(*world) {
		return func(w *world) {
			require.NoError(w.t, w.Create(w.t.Context(), dbObject(1), client.FieldOwner(manager)))
			w.makeClaims(0)
		}
	}
	withService := func(name string, opts ...children.Option) children.Child {
		config := dbConfig(1)
		if name != "" {
			config.Spec.WithServiceName(name)
		}
		return children.Apply(config, append(opts, children.Claims())...)
	}
	for name, c := range map[string]struct {
		start func(*world)
		want  func(service string) children.Child
	}{
		"AdoptFrom": {byFormer, func(service string) children.Child { return withService(service, fromFormer) }},
		"AdoptFrom with Update": {byFormer, func(service string) children.Child {
			set := &appsv1.StatefulSet{ObjectMeta: named("home", "db")}
			return children.Update(set, func() error { set.Spec.ServiceName = service; return nil }, children.Claims(), fromFormer)
		}},
		"TakeFields":                 {by("helm"), func(service string) children.Child { return withService(service, children.Adopt(), fromHelm) }},
		"TakeFields that takes none": {by("other"), func(service string) children.Child { return withService(service, children.Adopt(), fromHelm) }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newDBWorld(t)
			c.start(w)
			w.patchAsUser(objectNamed(dbSet), deletesClaims)
			claim := w.stored(dbClaim(0))
			assert.ErrorContains(t, w.requireRefused(dbSet, c.want("immutable")), "Forbidden")
			assert.Equal(t, claim, w.stored(dbClaim(0)))

			w.before = func(string) error {
				set := w.stored(dbSet)
				assert.Equal(t, marker.Check(set, ownerID) != hashkey.Ours, strings.Contains(fmt.Sprint(set.Object["spec"]), "Delete]"))
				return nil
			}
			w.sync(c.want(""))
			assert.NotContains(t, fmt.Sprint(w.stored(dbSet).Object["spec"]), ":Delete")
			assert.Equal(t, hashkey.Ours, marker.Check(w.stored(dbClaim(0)), ownerID))
		})
	}
}

func TestASetThatATakeoverReplacesFirstStopsDeletingClaims(t *testing.T) {
	w, config := newDBWorld(t), dbConfig(1)
	require.NoError(t, w.Create(t.Context(), dbObject(1), client.FieldOwner("helm")))
	w.patchAsUser(objectNamed(dbSet), deletesClaims)
	config.Spec.WithServiceName("immutable")
	w.sync(children.Apply(config, children.Claims(), children.Adopt(), fromHelm, children.Replace(metav1.DeletePropagationOrphan)))
	require.True(t, isGoing(w.stored(dbSet)))
	assert.NotContains(t, fmt.Sprint(w.stored(dbSet).Object["spec"]), ":Delete")
}

func TestCreateFirstCountsAFormerOwnersData(t *testing.T) {
	w := newDBWorld(t)
	old := w.newOwner("home", "old")
	w.syncFor(old, applyDB(1))
	w.makeClaims(0)
	w.syncFor(old, applyDB(1))
	_, err := w.try(password("new"), applyDB(1, fromFormer))
	assert.Error(t, err)
	assert.Nil(t, w.stored(dbPassword))
}

func TestMisuseOfAdoptFromAndTakeFieldsIsRefusedBeforeAnyRequest(t *testing.T) {
	for cause, wants := range map[string][]children.Child{
		"AdoptFrom": {
			byApply("home", "a", v1, children.AdoptFrom(names.ID{})), byApply("home", "a", v1, children.AdoptFrom(names.ID{Name: "old"}), fromFormer),
			byKeep("home", "a", nil, fromFormer),
		},
		"TakeFields": {
			byApply("home", "a", v1, children.TakeFields()), byApply("home", "a", v1, children.TakeFields("helm", "")),
			byUpdate("home", "a", v1, fromHelm), byKeep("home", "a", nil, fromHelm),
		},
	} {
		for _, want := range wants {
			w := newWorld(t)
			_, err := w.try(want)
			assert.ErrorIs(t, err, hashkey.ErrInvalid)
			assert.ErrorContains(t, err, cause)
			assert.Empty(t, w.requests)
		}
	}
}
