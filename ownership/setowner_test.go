package ownership_test

import (
	"errors"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/internal/proptest"
	"github.com/kinship/kinship/ownership"
)

type setter func(obj, owner metav1.Object, kind schema.GroupVersionKind, opts ...ownership.RefOption) (bool, error)

func (set setter) to(owner metav1.Object, kind schema.GroupVersionKind, opts ...ownership.RefOption) func(metav1.Object) (bool, error) {
	return func(obj metav1.Object) (bool, error) { return set(obj, owner, kind, opts...) }
}

var control, own setter = ownership.SetController, ownership.AddOwner

func TestRefsAreWrittenInPlace(t *testing.T) {
	z, a := ref("z", "z", nil, nil), ref("a", "a", nil, nil)
	controlling, plain, earlier := ref("web", "web-2", &yes, &yes), ref("web", "web-2", nil, nil), ref("web", "web-1", &yes, &yes)
	old, other := controlling, ref("other", "other", &yes, nil)
	old.APIVersion = "extensions/v1beta1"
	lower := earlier
	lower.Kind = "deployment"
	core := metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: "web", UID: "web-2"}
	for name, c := range map[string]struct {
		have, want refs
		write      func(metav1.Object) (bool, error)
	}{
		"adopted":                        {refs{z, a}, refs{z, a, controlling}, control.to(owner, kind, adopt)},
		"an old apiVersion":              {refs{z, old, a}, refs{z, controlling, a}, control.to(owner, kind)},
		"promoted":                       {refs{plain, a}, refs{controlling, a}, control.to(owner, kind, nil)},
		"told not to block":              {refs{controlling}, refs{ref("web", "web-2", &yes, &no)}, control.to(owner, kind, ownership.BlockOwnerDeletion(false))},
		"duplicates":                     {refs{plain, a, controlling}, refs{controlling, a}, control.to(owner, kind)},
		"after a restore":                {refs{earlier, a}, refs{controlling, a}, control.to(owner, kind, adopt)},
		"after a restore, in lower case": {refs{lower, a}, refs{controlling, a}, control.to(owner, kind, adopt)},
		"beside a stale ref":             {refs{earlier, a, plain}, refs{controlling, a}, control.to(owner, kind, adopt)},
		"never demoted":                  {refs{old}, refs{controlling}, own.to(owner, kind)},
		"nor after a restore":            {refs{earlier}, refs{controlling}, own.to(owner, kind, adopt)},
		"beside a controller":            {refs{other}, refs{other, plain}, own.to(owner, kind, adopt)},
		"a plain owner that waits":       {refs{plain}, refs{ref("web", "web-2", nil, &yes)}, own.to(owner, kind, ownership.BlockOwnerDeletion(true))},
		"a namesake of other kind":       {refs{earlier}, refs{earlier, core}, own.to(owner, schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, adopt)},
		"removed":                        {refs{z, plain, earlier, controlling, a}, refs{z, earlier, a}, func(o metav1.Object) (bool, error) { return ownership.RemoveOwner(o, owner) }},
	} {
		t.Run(name, func(t *testing.T) {
			obj := stored(c.have...)
			_, err := proptest.Mutate(t, obj, c.write)
			require.NoError(t, err)
			requireSame(t, c.want, obj.OwnerReferences)
		})
	}
}

func TestEachRefusalHasItsOwnError(t *testing.T) {
	fresh := func(namespace string) *metav1.ObjectMeta {
		return &metav1.ObjectMeta{Namespace: namespace, Name: "api"}
	}
	for call, set := range map[string]setter{"SetController": control, "AddOwner": own} {
		for name, c := range map[string]struct {
			obj   *metav1.ObjectMeta
			write func(metav1.Object) (bool, error)
			want  error
		}{
			"a new object":                      {fresh("shop"), set.to(owner, kind), nil},
			"a cluster-scoped owner":            {fresh("shop"), set.to(&metav1.ObjectMeta{Name: "cluster-scoped", UID: "c"}, kind), nil},
			"an old ref to a terminating owner": {stored(ref("web", "web-2", nil, nil)), set.to(terminating(owner), kind), nil},
			"another namespace":                 {fresh("other"), set.to(owner, kind, adopt), ownership.ErrScope},
			"a cluster-scoped object":           {fresh(""), set.to(owner, kind, adopt), ownership.ErrScope},
			"itself":                            {owner.DeepCopy(), set.to(owner, kind, adopt), ownership.ErrSelf},
			"a terminating owner":               {fresh("shop"), set.to(terminating(owner), kind), ownership.ErrTerminating},
			"a terminating owner that adopts":   {stored(), set.to(terminating(owner), kind, adopt), ownership.ErrTerminating},
			"a user's object":                   {stored(), set.to(owner, kind), ownership.ErrNotOwned},
			"a ref to an earlier owner":         {stored(ref("web", "web-1", &yes, nil)), set.to(owner, kind), ownership.ErrReplaced},
			"an owner without a UID":            {fresh("shop"), set.to(fresh("shop"), kind), ownership.ErrInvalid},
			"an owner without a name":           {fresh("shop"), set.to(&metav1.ObjectMeta{UID: "u"}, kind), ownership.ErrInvalid},
		} {
			t.Run(call+"/"+name, func(t *testing.T) {
				_, err := proptest.Mutate(t, c.obj, c.write)
				assert.ErrorIs(t, err, c.want)
			})
		}
	}
	assert.ErrorContains(t, ownership.ErrScope, "hashkey")

	_, err := proptest.Mutate(t, stored(ref("other", "uid-2", &yes, nil)), control.to(owner, kind, adopt))
	var controlled *ownership.ControlledError
	require.ErrorAs(t, err, &controlled)
	requireSame(t, ref("other", "uid-2", &yes, nil), controlled.Controller)
	assert.ErrorContains(t, err, `"shop/api" is already controlled by Deployment.apps/other (UID "uid-2")`)
	assert.Equal(t, "<nil>", (*ownership.ControlledError)(nil).Error())
}

func TestSwappedArgumentsWriteNoCycle(t *testing.T) {
	parent := owner.DeepCopy()
	parent.ResourceVersion = "1"
	for call, set := range map[string]setter{"SetController": control, "AddOwner": own} {
		for name, child := range map[string]*metav1.ObjectMeta{
			"controlled": stored(ref("web", "web-2", &yes, &yes)),
			"owned":      stored(ref("z", "z", &yes, nil), ref("web", "web-2", nil, nil)),
		} {
			t.Run(call+"/"+name, func(t *testing.T) {
				_, err := proptest.Mutate(t, parent, set.to(child, kind, adopt))
				assert.ErrorIs(t, err, ownership.ErrCycle)
				assert.ErrorContains(t, err, "swapped")

				_, err = proptest.Mutate(t, parent, set.to(child, kind))
				assert.ErrorIs(t, err, ownership.ErrCycle)
				assert.ErrorIs(t, err, ownership.ErrNotOwned)
			})
		}
	}
	_, err := ownership.SetController(&metav1.ObjectMeta{Namespace: "shop"}, stored(ref("web", "", nil, nil)), kind)
	assert.NoError(t, err, "two empty UIDs make no cycle")
}

func TestRemovingTheLastOwnerLeavesNoEmptyList(t *testing.T) {
	obj := stored(ref("web", "web-2", &yes, nil))
	_, err := ownership.RemoveOwner(obj, owner)
	require.NoError(t, err)
	assert.Nil(t, obj.OwnerReferences)
}

func TestControlledByNeedsTheFlagUIDNameAndNamespace(t *testing.T) {
	for name, c := range map[string]struct {
		obj  *metav1.ObjectMeta
		want bool
	}{
		"controlled":        {stored(ref("web", "web-2", &yes, nil)), true},
		"only owned":        {stored(ref("web", "web-2", nil, nil)), false},
		"another UID":       {stored(ref("web", "web-1", &yes, nil)), false},
		"another name":      {stored(ref("wrong", "web-2", &yes, nil)), false},
		"another namespace": {&metav1.ObjectMeta{Namespace: "other", OwnerReferences: refs{ref("web", "web-2", &yes, nil)}}, false},
	} {
		assert.Equal(t, c.want, ownership.ControlledBy(c.obj, owner), name)
	}
	assert.False(t, ownership.ControlledBy(stored(ref("web", "", &yes, nil)), &metav1.ObjectMeta{Name: "web"}), "two empty UIDs")
}

func TestIdleCallsAllocateNothingAmongTenThousandRefs(t *testing.T) {
	obj := stored()
	for i := range 10_000 {
		obj.OwnerReferences = append(obj.OwnerReferences, ref("web", strconv.Itoa(i), nil, nil))
	}
	obj.OwnerReferences = append(obj.OwnerReferences, ref("web", "web-2", nil, nil))
	changed, err := ownership.SetController(obj, owner, kind)
	require.NoError(t, err)
	require.True(t, changed)
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		changed, err = ownership.SetController(obj, owner, kind, ownership.Adopt(), ownership.BlockOwnerDeletion(true))
	}))
	assert.NoError(t, err)
	assert.False(t, changed)
	assert.Len(t, obj.OwnerReferences, 10_001)

	assert.Zero(t, testing.AllocsPerRun(10, func() {
		removed, _ := ownership.RemoveOwner(obj, obj)
		added, _ := ownership.AddOwner(obj, owner, kind)
		changed = removed || added || !ownership.ControlledBy(obj, owner) || ownership.Claim(obj, owner, true) != ownership.Keep
	}))
	assert.False(t, changed)
}

func TestOwnersAndAUserLoseNoRef(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		obj := stored()
		owners := rapid.Map(rapid.SampledFrom([]string{"a", "b", "c"}), func(name string) *metav1.ObjectMeta {
			return &metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}
		})
		act := func(t *rapid.T, write func(owner metav1.Object) func(metav1.Object) (bool, error)) (o *metav1.ObjectMeta, has bool, err error) {
			o = owners.Draw(t, "owner")
			isOurs := func(r metav1.OwnerReference) bool { return r.UID == o.UID }
			others := func() refs { return slices.DeleteFunc(append(refs{}, obj.OwnerReferences...), isOurs) }
			before := others()
			_, err = proptest.Mutate(t, obj, write(o))
			requireSame(t, before, others())
			require.Empty(t, validation.ValidateOwnerReferences(obj.OwnerReferences, nil))
			return o, slices.ContainsFunc(obj.OwnerReferences, isOurs), err
		}
		t.Repeat(map[string]func(*rapid.T){
			"control": func(t *rapid.T) {
				holder := metav1.GetControllerOf(obj)
				o, _, err := act(t, func(o metav1.Object) func(metav1.Object) (bool, error) { return control.to(o, kind, adopt) })
				require.Equal(t, holder == nil || holder.UID == o.UID, ownership.ControlledBy(obj, o))
				require.Equal(t, !ownership.ControlledBy(obj, o), errors.As(err, new(*ownership.ControlledError)))
			},
			"own": func(t *rapid.T) {
				holder := metav1.GetControllerOf(obj)
				_, has, err := act(t, func(o metav1.Object) func(metav1.Object) (bool, error) { return own.to(o, kind, adopt) })
				require.NoError(t, err)
				require.True(t, has)
				requireSame(t, holder, metav1.GetControllerOf(obj))
			},
			"remove": func(t *rapid.T) {
				_, has, err := act(t, func(o metav1.Object) func(metav1.Object) (bool, error) {
					return func(obj metav1.Object) (bool, error) { return ownership.RemoveOwner(obj, o) }
				})
				require.NoError(t, err)
				require.False(t, has)
			},
			"user": func(t *rapid.T) {
				at := rapid.IntRange(0, len(obj.OwnerReferences)).Draw(t, "at")
				obj.OwnerReferences = slices.Insert(obj.OwnerReferences, at, ref("user", strconv.Itoa(at), nil, nil))
			},
		})
	})
}
