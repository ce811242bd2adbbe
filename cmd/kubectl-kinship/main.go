// Kubectl-kinship is a kubectl plugin that says who owns an object, why it is stuck,
// and what deleting it would take along. Once it is on the PATH:
//
//	kubectl get all -o json | kubectl kinship -check
//
// "kubectl kinship -h" lists its flags, and docs/runbook.md says how to act on its answers.
package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/kinship/kinship/internal/inspect"
)

const help = `Answers questions about ownership from the JSON or YAML that "kubectl get" writes,
in FILE or on standard input. It contacts no cluster, so give -n, -A and --context
to "kubectl get".

  (no flag)   lists each pod's owners, and the policy that controls it
  -check      prints one line for each problem
  -object ID  shows an object's problems, owners and dependents, what holds it,
              and what deleting it would take along

An ID is Kind.group/namespace/name, such as Deployment.apps/shop/web. The group and
the namespace may be left out if only one object fits. A policy is any object with
spec.targetRef, spec.targetRefs or spec.scaleTargetRef.

"kubectl get all" leaves out Secrets, ConfigMaps, claims and most custom kinds, so
name the owners' kind and every kind of child that matters.

The exit code is 1 if -check finds a problem, -object finds no such object or the
input can't be read. It is 2 for wrong arguments.
`

func main() {
	cmd := inspect.Command{Name: calledAs(os.Args[0]), Help: help}
	os.Exit(cmd.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// calledAs returns what a user types to run the program at path.
func calledAs(path string) string {
	name := strings.TrimSuffix(filepath.Base(path), ".exe")
	if strings.HasPrefix(name, "kubectl-") {
		// In a plugin's file name, "-" separates words and "_" stands for "-".
		return strings.NewReplacer("-", " ", "_", "-").Replace(name)
	}
	return name
}
