package inspect

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/names"
	"github.com/kinship/kinship/ownership"
)

// listPods writes one line for each pod, sorted by namespace and name.
func listPods(ctx context.Context, c *cluster, w io.Writer, warn func(string)) error {
	kinds := c.policyKinds()
	for _, kind := range kinds {
		for _, p := range kind.policies {
			for _, fault := range p.faults {
				warn(p.String() + " " + p.describe(fault))
			}
		}
	}
	pods := c.byKind[podKind]
	if len(pods) == 0 {
		warn("it has no pods; for other objects, use -object ID or -check")
	}

	resolver := ownership.NewResolver(c)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, pod := range pods {
		chain, chainErr := resolver.Chain(ctx, pod)
		name := strings.TrimPrefix(pod.String(), "Pod/")
		owners := describeChain(chain, chainErr)
		if pod.linkWith(retained) != nil {
			owners += " (retained)"
		}
		// The first two cells are made of IDs, whose text is always printable.
		_, err := fmt.Fprintf(table, "%s\t%s\t%s\n", name, owners, printable(verdict(ctx, pod, kinds, chainErr)))
		if err != nil {
			return err
		}
	}
	return table.Flush()
}

func describeChain(chain []ownership.Owner, err error) string {
	var steps []string
	for _, owner := range chain {
		steps = append(steps, short(owner.ID))
	}
	if err != nil {
		steps = append(steps, "?")
	}
	if len(steps) == 0 {
		return "-"
	}
	return strings.Join(steps, " > ")
}

// verdict names each kind's winner, or says why there is none or it can't tell.
func verdict(ctx context.Context, pod metav1.Object, kinds []*policyKind, chainErr error) string {
	var parts []string
	var unsure error
	for _, kind := range kinds {
		m, err := kind.index.Match(ctx, pod)
		if err != nil {
			unsure = err
		} else if m.Winner != nil {
			parts = append(parts, describeWinner(m))
		}
	}
	switch controller := metav1.GetControllerOfNoCopy(pod); {
	case unsure != nil && len(parts) > 0:
		parts = append(parts, "for other kinds, "+cantTell(unsure))
	case len(parts) > 0:
	case unsure != nil:
		return cantTell(unsure)
	case chainErr != nil:
		return cantTell(chainErr)
	case controller == nil:
		return "none: it has no controller"
	case controller.APIVersion == "v1" && controller.Kind == "Node":
		return "none: it is a static pod"
	default:
		return "none: no policy targets its owners"
	}
	return strings.Join(parts, "; ")
}

func describeWinner(m ownership.Match[*policy]) string {
	parts := []string{short(m.Winner.ID)}
	for _, loser := range m.Losers {
		parts = append(parts, fmt.Sprintf("(%q loses)", loser.ID.Name))
	}
	return strings.Join(parts, " ")
}

func cantTell(err error) string {
	return "can't tell: " + strings.TrimPrefix(err.Error(), "ownership: ")
}

// short leaves out the namespace, which is nearly always the pod's.
func short(id names.ID) string {
	id.Namespace = ""
	return id.String()
}
