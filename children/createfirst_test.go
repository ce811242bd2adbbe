package children_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kinship/kinship/children"
)

func (w *world) requireLost(want ...children.Child) {
	w.t.Helper()
	report, err := w.try(want...)
	require.Nil(w.t, w.stored(dbPassword), "a second password")
	require.Error(w.t, err)
	assert.Equal(w.t, "Lost password", reasons(report)[0])
	assert.Contains(w.t, report.Problems[0].Message, "restore")
	assert.Empty(w.t, report.Deleted)
}

func TestAPasswordIsNotMadeAgainBesideItsClaims(t *testing.T) {
	for name, then := range map[string]func(*world){
		"the set runs":                func(*world) {},
		"the set has gone":            func(w *world) { w.remove(dbSet) },
		"the cache is empty":          func(w *world) { w.cacheOnly() },
		"the owner is new":            func(w *world) { w.succeed(background) },
		"somebody has the set's name": func(w *world) { w.remove(dbSet); create(w, dbObject(0)) },
		"no pass has seen the claim": func(w *world) {
			for _, id := range append(dbClaims(0, 1, 2), dbSet) {
				w.remove(id)
			}
			w.makeClaims(5)
		},
	} {
		t.Run(name, func(t *testing.T) {
			forDBs(t, func(_ *testing.T, w *world, db dbStyle) {
				w.startDB(db)
				w.remove(dbPassword)
				then(w)
				w.requireLost(password("new"), db(1))
			})
		})
	}
}

func TestALostPasswordComesBackByARestoreOrOnPurpose(t *testing.T) {
	w := newDBWorld(t)
	w.startDB(applyDB)
	backup := w.stored(dbPassword)
	w.remove(dbPassword)
	w.remove(dbSet)
	w.requireLost(password("new"), keepDB())

	restored := backup.DeepCopy()
	restored.SetResourceVersion("")
	create(w, restored)
	w.cacheOnly(dbClaims(0, 1, 2)...)
	assert.Equal(t, []string{dbSet}, texts(w.sync(password("new"), applyDB(3)).Created), "though the cache lacks the password")
	assert.Equal(t, backup.Object["data"], w.stored(dbPassword).Object["data"])

	w.cache = nil
	w.remove(dbPassword)
	assert.Equal(t, []string{dbPassword}, texts(w.sync(bare(dbPassword, retain), applyDB(3)).Created))
}

func TestOnlyDataThatComesLaterDependsOnAPassword(t *testing.T) {
	const secret = "Secret/home/data"
	for name, c := range map[string]struct {
		earlier, before, after []children.Child
		then                   func(*world)
		lost                   bool
	}{
		"a retained child":       {earlier: bareAll([]string{secret}, retain), after: bareAll([]string{secret}, retain), lost: true},
		"a record":               {earlier: bareAll([]string{secret}, retain), after: bareAll([]string{secret}), lost: true},
		"a claim":                {earlier: bareAll(dbClaims(0)), after: bareAll(dbClaims(0)), lost: true},
		"a claim to adopt":       {then: func(w *world) { w.makeClaims(0) }, after: bareAll(dbClaims(0), children.Adopt()), lost: true},
		"an ordinary child":      {earlier: bareAll([]string{secret}), after: bareAll([]string{secret})},
		"data that is not there": {after: bareAll([]string{secret}, retain)},
		"data that comes first":  {earlier: bareAll(dbClaims(0)), before: bareAll(dbClaims(0))},
		"data that is going":     {earlier: bareAll(dbClaims(0)), then: func(w *world) { w.linger(dbClaim(0)) }, after: bareAll(dbClaims(0))},
		"somebody else's claim":  {then: func(w *world) { w.makeClaims(0) }, after: bareAll(dbClaims(0))},
		"a set without claims":   {earlier: []children.Child{applyDB(1)}, after: []children.Child{applyDB(1)}},
		"an unlabelled claim":    {then: func(w *world) { create(w, objectNamed(dbClaim(0))) }, after: []children.Child{applyDB(1)}},
		"an adopted set's claim": {then: func(w *world) { create(w, dbObject(1)); w.makeClaims(0) }, after: []children.Child{applyDB(1, children.Adopt())}, lost: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newDBWorld(t)
			if w.sync(c.earlier...); c.then != nil {
				c.then(w)
			}
			want := append(append(c.before, password("new")), c.after...)
			if c.lost {
				w.requireLost(want...)
				return
			}
			report, _ := w.try(want...)
			assert.Contains(t, texts(report.Created), dbPassword)
		})
	}
}

func TestLaterChildrenWaitUntilThePasswordExists(t *testing.T) {
	for name, prepare := range map[string]func(*world){
		"it is refused":            func(w *world) { w.refuse("apply Secret", assert.AnError) },
		"the set can't be read":    func(w *world) { w.refuse("get StatefulSet", assert.AnError) },
		"the claims can't be read": func(w *world) { w.refuse("list PersistentVolumeClaim", assert.AnError) },
		"it is somebody else's":    func(w *world) { create(w, objectNamed(dbPassword)) },
		"it is being deleted":      func(w *world) { w.sync(password("old")); w.linger(dbPassword) },
	} {
		w := newDBWorld(t)
		prepare(w)
		report, _ := w.try(password("new"), applyDB(1))
		assert.Empty(t, report.Created, name)
		assert.Contains(t, reasons(report), "HeldBack db", name)
	}

	w, secret := newDBWorld(t), &corev1.Secret{ObjectMeta: named("home", "password")}
	assert.Equal(t, []string{"NotReady password", "HeldBack db"}, reasons(w.sync(children.Keep(secret, children.CreateFirst()), applyDB(1))))
	assert.Len(t, w.sync(password("old"), applyDB(1)).Created, 2, "one pass makes both")

	w.remove(dbSet)
	report, _ := w.try(children.Update(secret, func() error { return assert.AnError }, children.CreateFirst()), applyDB(1))
	assert.Equal(t, []string{dbSet}, texts(report.Created), "a password that exists holds back nothing, though its edit fails")
}
