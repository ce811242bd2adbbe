package names

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kinship/kinship/internal/quote"
	"github.com/kinship/kinship/internal/syntax"
)

// Rule is what the names of some kind of object must satisfy. A rule includes
// limits that the API server does not check, but that a controller runs into
// later. Rules are comparable. The zero Rule accepts no name and makes none.
type Rule struct {
	syntax syntax.Syntax
	limit  int
	isCut  bool // the Deployment controller cuts the name
}

// The common rules. [For] returns the rule for a kind.
var (
	// Subdomain is the rule for most kinds, including custom resources: up to 253
	// lower-case letters, digits, "-" and ".".
	Subdomain = subdomain(syntax.MaxSubdomain)
	// DNSLabel is the rule for namespaces, containers, volumes and Service ports:
	// up to 63 lower-case letters, digits and "-".
	DNSLabel = dnsLabel(syntax.MaxLabel)
	// LabelValue is the rule for label values: up to 63 letters of either case,
	// digits, "-", "_" and ".". It accepts the empty string.
	LabelValue = labelValue()
	// PortName is the rule for container ports: a DNS label of up to 15
	// characters that has a letter and no "--".
	PortName = Rule{syntax: syntax.PortName, limit: 15}
	// Service is a DNS label that starts with a letter.
	Service = service()
	// Deployment is a subdomain with no dot among characters 242 to 251, which
	// is where the name is cut to make a ReplicaSet's name.
	//
	// Before 1.34, Kubernetes accepts a name of 243 to 253 characters but may create
	// no pods for it. For those servers, use Deployment.Reserve(11) or a shorter name.
	Deployment = deployment()
	// StatefulSet is a DNS label of up to 52 characters, so that its pods'
	// revision label fits.
	StatefulSet = dnsLabel(syntax.MaxLabel - suffixLen)
	// DaemonSet is a subdomain of up to 242 characters, so that its
	// ControllerRevisions' names fit.
	DaemonSet = subdomain(syntax.MaxSubdomain - suffixLen)
	// Job is a subdomain of up to 63 characters. For an indexed Job use
	// [DNSLabel], and reserve room for a dash and the last index.
	Job = subdomain(syntax.MaxLabel)
	// CronJob is a subdomain of up to 52 characters, so that its Jobs' names fit.
	// If its Jobs are indexed, use [DNSLabel], and reserve 11 characters and room
	// for a dash and the last index.
	CronJob = subdomain(syntax.MaxLabel - suffixLen)
)

// suffixLen is a dash and the longest hash or time that a built-in controller appends.
const suffixLen = 11

func subdomain(limit int) Rule { return Rule{syntax: syntax.Subdomain, limit: limit} }
func dnsLabel(limit int) Rule  { return Rule{syntax: syntax.DNSLabel, limit: limit} }
func labelValue() Rule         { return Rule{syntax: syntax.LabelValue, limit: syntax.MaxLabel} }
func service() Rule            { return Rule{syntax: syntax.Service, limit: syntax.MaxLabel} }
func deployment() Rule {
	return Rule{syntax: syntax.Subdomain, limit: syntax.MaxSubdomain, isCut: true}
}

// For returns the rule for names of the given kind, or [Subdomain] for a kind
// that it doesn't know. RBAC kinds and a few others accept almost any text:
// their rule is up to 253 bytes without "/" or "%".
//
// A rule does not know what else the API server asks of a name:
//
//   - The name of a CustomResourceDefinition, APIService or IPAddress must match
//     its spec or address. The rule accepts that name, but can't generate it.
//   - A PriorityClass's name can't start with "system-". If your input might,
//     pass [Rule.Join] a fixed first part, such as your controller's name.
func For(kind schema.GroupKind) Rule {
	// The rules are built anew, so that assigning to an exported variable does not change the result.
	switch kind.String() {
	case "Namespace":
		return dnsLabel(syntax.MaxLabel)
	case "Service":
		return service()
	case "Deployment.apps", "Deployment.extensions":
		return deployment()
	case "StatefulSet.apps":
		return dnsLabel(syntax.MaxLabel - suffixLen)
	case "DaemonSet.apps", "DaemonSet.extensions":
		return subdomain(syntax.MaxSubdomain - suffixLen)
	case "Job.batch", "CSIDriver.storage.k8s.io":
		return subdomain(syntax.MaxLabel)
	case "CronJob.batch":
		return subdomain(syntax.MaxLabel - suffixLen)
	case "Role.rbac.authorization.k8s.io", "RoleBinding.rbac.authorization.k8s.io",
		"ClusterRole.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io",
		"PodDisruptionBudget.policy", "Event",
		"CertificateSigningRequest.certificates.k8s.io", "ClusterTrustBundle.certificates.k8s.io",
		"IPAddress.networking.k8s.io", "APIService.apiregistration.k8s.io":
		return Rule{syntax: syntax.PathSegment, limit: syntax.MaxSubdomain}
	case "LeaseCandidate.coordination.k8s.io":
		return Rule{syntax: syntax.ConfigKey, limit: syntax.MaxSubdomain}
	}
	return subdomain(syntax.MaxSubdomain)
}

// Reserve returns the rule with its limit lowered by n, to leave room for a suffix
// that the caller appends. If n is negative or past the limit, Reserve returns
// the zero Rule.
func (r Rule) Reserve(n int) Rule {
	if n < 0 || n > r.limit {
		return Rule{}
	}
	r.limit -= n
	return r
}

// Validate returns nil if name satisfies the rule, and otherwise an error that says why not.
func (r Rule) Validate(name string) error {
	if r.syntax == 0 {
		return errZeroRule
	}
	if err := r.check(name); err != nil {
		return invalid("name %s: %w", quote.String(name), err)
	}
	return nil
}

var (
	errZeroRule = invalid("rule: it is the zero Rule, or its reserve is negative or past its limit")
	errDotAtCut = errors.New("it has a dot among characters 242 to 251, where its ReplicaSets' names cut it")
)

func (r Rule) check(name string) error {
	// The cut makes room for a dash and a hash of 1 to 10 characters.
	const firstCut, lastCut = syntax.MaxSubdomain - suffixLen, syntax.MaxSubdomain - 2
	if err := r.syntax.Check(name, r.limit); err != nil {
		return err
	}
	if r.isCut && len(name) > firstCut && strings.Contains(name[firstCut-1:min(len(name), lastCut)], ".") {
		return errDotAtCut
	}
	return nil
}
