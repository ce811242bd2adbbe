package children_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kinship/kinship/children"
)

func TestNoTextHoldsAValueFromASecretOrFromEnv(t *testing.T) {
	const old, now = "hunter-old", `hunter-"new"`
	encode := func(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }
	updated := func(set func(*corev1.Secret, string)) func(string) children.Child {
		return func(value string) children.Child {
			obj := &corev1.Secret{ObjectMeta: named("home", "a")}
			return children.Update(obj, func() error { set(obj, value); return nil })
		}
	}
	for name, c := range map[string]struct {
		child   func(value string) children.Child
		encoded bool // a webhook sees it in base64
	}{
		"updated data":       {updated(func(s *corev1.Secret, value string) { s.Data = map[string][]byte{"k": []byte(value)} }), true},
		"updated stringData": {updated(func(s *corev1.Secret, value string) { s.StringData = strs{"k": value} }), true},
		"applied stringData": {func(value string) children.Child {
			return children.Apply(corev1ac.Secret("a", "home").WithStringData(strs{"k": value}))
		}, true},
		"applied env": {func(value string) children.Child {
			return children.Apply(corev1ac.Pod("a", "home").WithSpec(corev1ac.PodSpec().WithContainers(
				corev1ac.Container().WithName("main").WithEnv(corev1ac.EnvVar().WithName("K").WithValue(value)))))
		}, false},
	} {
		quoted := fmt.Sprintf("%s, %q, once %s", now, now, old)
		if c.encoded {
			quoted += ", " + encode(now) + ", " + encode(old)
		}
		for how, refusal := range map[string]error{
			"a webhook":      forbidden(quoted + ": the cause"),
			"a long refusal": forbidden(strings.Repeat(quoted, 200) + ": the cause"),
			"validation": apierrors.NewInvalid(corev1.SchemeGroupVersion.WithKind("Pod").GroupKind(), "a", field.ErrorList{
				field.Invalid(field.NewPath("spec"), corev1.EnvVar{Value: "hunter-injected"}, "the cause"), field.Invalid(field.NewPath("k"), now, "bad"),
			}),
		} {
			t.Run(name+"/"+how, func(t *testing.T) {
				w := newWorld(t, ofKinds(&corev1.Secret{}, &corev1.Pod{}))
				created, _, err := w.logged(c.child(old))
				require.NoError(t, err)
				w.refuse("", refusal)
				lines, report, err := w.logged(c.child(now))
				require.ErrorIs(t, err, refusal)
				assert.Contains(t, report.Problems[0].Message, "the cause")
				assert.NotRegexp(t, "hunter|"+encode("hunter"), fmt.Sprintf("%v %v %+v %v %v", created, lines, err, report, w.takeEvents()))
			})
		}
	}
}

func TestAMutateFunctionsErrorHoldsNoValueOfItsSecret(t *testing.T) {
	w := newWorld(t)
	w.sync(children.Apply(corev1ac.Secret("a", "home").WithStringData(strs{"k": "hunter-old"})))
	obj := &corev1.Secret{ObjectMeta: named("home", "a")}
	report, err := w.try(children.Update(obj, func() error {
		old := obj.Data["k"]
		obj.Data["k"] = []byte("hunter-new")
		return fmt.Errorf("can't rotate %s to %s", old, obj.Data["k"])
	}))
	require.ErrorContains(t, err, "can't rotate")
	assert.NotContains(t, fmt.Sprint(err, report, w.takeEvents()), "hunter")
}

func TestALabelNamedEnvHidesNothing(t *testing.T) {
	w := newWorld(t)
	w.refuse("apply", forbidden("exceeded quota: production"))
	report, _ := w.try(children.Apply(corev1ac.ConfigMap("a", "home").WithLabels(strs{"env": "production"})))
	assert.Contains(t, report.Problems[0].Message, "exceeded quota: production")
}
