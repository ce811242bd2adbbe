package inspect

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheSampleGivesTheKnownAnswers(t *testing.T) {
	stdout, stderr, exitCode := inspect("")
	assert.Empty(t, stderr)
	assert.Zero(t, exitCode)
	assertLines(t, stdout,
		"shop/agent-*|DaemonSet.apps/agent|*/agent-vpa",
		"shop/canary-*|ReplicaSet.apps/* > Deployment.apps/canary|none: no policy targets its owners",
		"shop/cart-*|ReplicaSet.apps/* > Deployment.apps/cart > App.example.com/store|*/store-vpa",
		"shop/db-0|StatefulSet.apps/db|*/db-vpa",
		"shop/debug|-|none: it has no controller",
		"shop/kruise-db-0|StatefulSet.apps.kruise.io/db|none: *",
		"shop/looped|App.example.com/loop-a > App.example.com/loop-b > ?|can't tell: *cycle*",
		"shop/report-*|Job.batch/* > CronJob.batch/report|*/report-vpa",
		"shop/search-*|ReplicaSet.apps/* > ?|can't tell: *replaced*",
		"shop/static-node-1|-|none: it is a static pod",
		`shop/web-*|ReplicaSet.apps/* > Deployment.apps/web|*/web-vpa ("a-later-vpa" loses)`,
		`shop/web-*|ReplicaSet.apps/* > Deployment.apps/web|*/web-vpa ("a-later-vpa" loses)`,
	)
}

func TestEachKindOfPolicyHasItsOwnWinner(t *testing.T) {
	stdout, stderr, exitCode := inspect(`
{apiVersion: v1, kind: Pod, metadata: {namespace: a, name: p, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: d, uid: u, controller: true}]}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: b, name: p, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: d, uid: v, controller: true}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: a, name: d, uid: u}}
---
{apiVersion: autoscaling/v2, kind: HPA, metadata: {namespace: a, name: draft}, spec: {scaleTargetRef: {kind: Deployment, name: d}}}
---
{apiVersion: autoscaling/v2, kind: HPA, metadata: {namespace: a, name: stored, creationTimestamp: "2026-01-01T00:00:00Z"}, spec: {scaleTargetRef: {kind: Deployment, name: d}}}
---
{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {namespace: a, name: s}, spec: {scaleTargetRef: {name: d}}}
---
{apiVersion: mesh.example/v1, kind: Retry, metadata: {namespace: a, name: r}, spec: {targetRef: {group: "", kind: Service, name: d}}}
---
{apiVersion: mesh.example/v1, kind: Retry, metadata: {namespace: a, name: typo}, spec: {targetRef: {apiVersion: v1, kind: Deployment, name: d}}}
`[1:], "-")
	assert.Zero(t, exitCode)
	assertLines(t, stdout,
		`a/p|Deployment.apps/d|HPA.autoscaling/stored ("draft" loses); ScaledObject.keda.sh/s`,
		"b/p|?|can't tell: *not in the input",
	)
	assertLines(t, stderr, `inspect: standard input: Retry.mesh.example/a/typo controls nothing: *a Deployment has the apiVersion "apps/v1"`)
}

func TestChainsAndPoliciesOfOnePod(t *testing.T) {
	const chain = "ReplicaSet.apps/web-1 > Deployment.apps/web"
	workload := func(prefix string, more ...*fixture) string {
		return list(append(more, obj("Deployment.apps/"+prefix+"web"),
			obj("ReplicaSet.apps/"+prefix+"web-1").controlledBy("Deployment.apps/"+prefix+"web"),
			obj("Pod/"+prefix+"p").controlledBy("ReplicaSet.apps/"+prefix+"web-1"))...)
	}
	scaling := func(apiVersion, kind string) string {
		return workload("a/", obj(hpa+"a/h").with("scaleTargetRef", fields{"apiVersion": apiVersion, "kind": kind, "name": "web"}))
	}
	replicaSet := fields{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-1"}
	for name, tc := range map[string]struct{ input, line, warning string }{
		"an owner saved in the retired group": {
			input: list(obj("ReplicaSet.extensions/a/r"), obj("Pod/a/p").controlledBy("ReplicaSet.extensions/a/r")),
			line:  "a/p|ReplicaSet.apps/r|none: no policy targets its owners",
		},
		"each of targetRefs counts": {
			input:   workload("a/", obj("Retry.x.io/a/r").with("targetRefs", []fields{service, {"kind": "Deployment"}, {"group": "apps", "kind": "Deployment", "name": "web"}})),
			line:    "a/p|" + chain + "|Retry.x.io/r",
			warning: "Retry.x.io/a/r has a target that matches nothing: *name*",
		},
		"a target's namespace counts": {
			input: workload("a/",
				obj("Retry.x.io/a/leaving").with("targetRef", fields{"kind": "Deployment", "namespace": "b", "name": "web"}),
				obj("Retry.x.io/b/coming").with("targetRef", fields{"kind": "Deployment", "namespace": "a", "name": "web"})),
			line: "a/p|" + chain + "|Retry.x.io/coming",
		},
		"manifests without a namespace are in default": {
			input: workload("", obj(hpa+"h").with("scaleTargetRef", web)),
			line:  "default/p|" + chain + "|" + hpa + "h",
		},
		"a VPA acts only on the topmost controller": {
			input:   workload("a/", obj(vpa+"a/low").with("targetRef", replicaSet), obj(vpa+"a/top").with("targetRef", web)),
			line:    "a/p|" + chain + "|" + vpa + "top",
			warning: vpa + "a/low controls nothing: VPA acts only on the topmost*",
		},
		"a VPA on a ReplicaSet alone does nothing": {
			input:   workload("a/", obj(vpa+"a/low").with("targetRef", replicaSet)),
			line:    "a/p|" + chain + "|none: *",
			warning: vpa + "a/low controls nothing: *",
		},
		"a VPA works below an operator's resource": {
			input: list(obj("StatefulSet.apps/a/db").controlledBy("Database.x.io/a/db"), obj("Database.x.io/a/db"),
				obj("Pod/a/p").controlledBy("StatefulSet.apps/a/db"), obj(vpa+"a/v").with("targetRef", fields{"kind": "StatefulSet", "name": "db"})),
			line: "a/p|StatefulSet.apps/db > Database.x.io/db|" + vpa + "v",
		},
		"an HPA without an apiVersion": {scaling("", "Deployment"), "a/p|" + chain + "|none: *", `*scales nothing*write "apps/v1"`},
		"an HPA with a retired group":  {scaling("extensions/v1beta1", "Deployment"), "a/p|" + chain + "|none: *", `*scales nothing*write "apps/v1"`},
		"an HPA with only a group":     {scaling("apps", "Deployment"), "a/p|" + chain + "|none: *", `*scales nothing*write "apps/v1"`},
		"an HPA with a plural kind":    {scaling("apps/v1", "deployments"), "a/p|" + chain + "|none: *", `*scales nothing*write "Deployment"`},
		"an HPA on a DaemonSet":        {scaling("apps/v1", "DaemonSet"), "a/p|" + chain + "|none: *", "*no scale subresource"},
		"an HPA ignores the version":   {input: scaling("apps/v1beta2", "Deployment"), line: "a/p|" + chain + "|" + hpa + "h"},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, exitCode := inspect(tc.input, "-")
			assert.Zero(t, exitCode)
			assertLines(t, stdout, tc.line)
			if tc.warning == "" {
				assert.Empty(t, stderr)
			} else {
				assertLines(t, stderr, "inspect: standard input: "+tc.warning)
			}
		})
	}
}

func TestInputWithoutPodsPointsToTheOtherModes(t *testing.T) {
	stdout, stderr, exitCode := inspect(list(obj("Secret/a/s")), "-")
	assert.Empty(t, stdout)
	assert.Zero(t, exitCode)
	assertLines(t, stderr, "*it has no pods*-object*-check")
}
