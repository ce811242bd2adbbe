package ownership_test

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/kinship/kinship/ownership"
)

// history is every version of an object. A cache may hold any of them.
type history []*metav1.ObjectMeta

func (h history) now() *metav1.ObjectMeta { return h[len(h)-1] }

func (h *history) edit(change func(*metav1.ObjectMeta)) {
	next := h.now().DeepCopy()
	change(next)
	next.ResourceVersion = strconv.Itoa(len(*h) + 1)
	*h = append(*h, next)
}

// patch does what the API server does with a merge patch of the refs.
func (h *history) patch(t *rapid.T, p *ownership.Patch) {
	var body metav1.PartialObjectMetadata
	require.NoError(t, json.Unmarshal(p.Data, &body))
	if body.ResourceVersion == "" || body.ResourceVersion == h.now().ResourceVersion {
		require.Empty(t, validation.ValidateOwnerReferences(body.OwnerReferences, nil))
		h.edit(func(obj *metav1.ObjectMeta) { obj.OwnerReferences = body.OwnerReferences })
	}
}

// selects lets owner "ab" select the labels "a" and "b".
func selects(owner, pod *metav1.ObjectMeta) bool {
	return strings.Contains(owner.Name, pod.Labels["app"])
}

// claim is one reconcile of the pod by an owner, both as a cache has them.
func claim(t *rapid.T, pod *history, cachedPod, cachedOwner, liveOwner *metav1.ObjectMeta) {
	obj := cachedPod.DeepCopy()
	var err error
	switch ownership.Claim(obj, cachedOwner, selects(cachedOwner, obj)) {
	case ownership.Take:
		if ownership.Confirm(context.Background(), returning(liveOwner), cachedOwner, kind) != nil {
			return
		}
		_, err = ownership.SetController(obj, cachedOwner, kind, adopt)
	case ownership.Release:
		_, err = ownership.RemoveOwner(obj, cachedOwner)
	default:
		return
	}
	require.NoError(t, err)
	p, err := ownership.RefsPatch(obj)
	require.NoError(t, err)
	pod.patch(t, p)
}

func controllerUID(obj *metav1.ObjectMeta) types.UID {
	if ref := metav1.GetControllerOf(obj); ref != nil {
		return ref.UID
	}
	return ""
}

func TestOwnersWithStaleCachesNeverTakeWhatIsNotTheirs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pod := &history{stored()}
		pod.now().Labels = map[string]string{"app": "b"}
		owners := []*history{{{Namespace: "shop", Name: "ab", UID: "ab"}}, {{Namespace: "shop", Name: "bc", UID: "bc"}}}
		anOwner, bystanders := rapid.SampledFrom(owners), 0
		cached := func(t *rapid.T, h *history) *metav1.ObjectMeta {
			return (*h)[max(len(*h)-1-rapid.IntRange(0, 2).Draw(t, "lag"), 0)]
		}
		t.Repeat(map[string]func(*rapid.T){
			"relabel": func(t *rapid.T) {
				pod.edit(func(p *metav1.ObjectMeta) {
					p.Labels["app"] = rapid.SampledFrom([]string{"a", "b", "c", "d"}).Draw(t, "app")
				})
			},
			"add a bystander": func(*rapid.T) {
				bystanders++
				pod.edit(func(p *metav1.ObjectMeta) {
					p.OwnerReferences = append(p.OwnerReferences, ref("user", strconv.Itoa(bystanders), nil, nil))
				})
			},
			"delete or re-create an owner, and orphan the pod": func(t *rapid.T) {
				anOwner.Draw(t, "owner").edit(func(o *metav1.ObjectMeta) {
					pod.edit(func(p *metav1.ObjectMeta) {
						p.OwnerReferences = slices.DeleteFunc(p.OwnerReferences, func(r metav1.OwnerReference) bool { return r.UID == o.UID })
					})
					if o.DeletionTimestamp == nil {
						*o = *terminating(o)
					} else {
						o.UID, o.DeletionTimestamp = o.UID+"'", nil
					}
				})
			},
			"reconcile": func(t *rapid.T) {
				o, before := anOwner.Draw(t, "owner"), controllerUID(pod.now())
				claim(t, pod, cached(t, pod), cached(t, o), o.now())
				switch after := controllerUID(pod.now()); after {
				case before:
				case "":
					require.Equal(t, o.now().UID, before, "it released another's pod")
					require.False(t, selects(o.now(), pod.now()), "it released a pod that it selects")
				default:
					require.Empty(t, before, "it took a controlled pod")
					require.Equal(t, o.now().UID, after, "a replaced owner adopted")
					require.Nil(t, o.now().DeletionTimestamp, "a terminating owner adopted")
					require.True(t, selects(o.now(), pod.now()), "it took a pod that it does not select")
				}
			},
			"": func(t *rapid.T) {
				others := slices.DeleteFunc(slices.Clone(pod.now().OwnerReferences), func(r metav1.OwnerReference) bool { return r.Name != "user" })
				require.Len(t, others, bystanders)
			},
		})

		// Once the caches catch up, the pod has a controller exactly if a living owner selects it.
		var candidates []types.UID
		for _, o := range slices.Repeat(owners, 2) {
			claim(t, pod, pod.now(), o.now(), o.now())
			if o.now().DeletionTimestamp == nil && selects(o.now(), pod.now()) {
				candidates = append(candidates, o.now().UID)
			}
		}
		if candidates == nil {
			candidates = []types.UID{""}
		}
		require.Contains(t, candidates, controllerUID(pod.now()))
	})
}
