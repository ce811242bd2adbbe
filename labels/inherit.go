package labels

import (
	"slices"
	"strings"

	"github.com/kinship/kinship/internal/mark"
)

// InheritOption changes which keys [Inherit] keeps.
//
// A pattern is a key, or the start of a key followed by "*". White space around
// it is ignored. If a key matches a pattern of [Allow] or [Deny], the built-in
// list does not apply to it. If it matches several, the most specific wins, and
// Deny wins a tie. So Deny("*") with Allow("team") keeps only the key "team".
type InheritOption interface{ inheritOption() }

type patterns struct {
	allow bool
	list  []string
}

func (patterns) inheritOption() {}

// Deny drops the keys that match a pattern, such as "team" or "example.com/*".
func Deny(patterns ...string) InheritOption { return newPatterns(false, patterns) }

// Allow keeps the keys that match a pattern, even if [Inherit] would otherwise
// drop them. It never keeps a record, a stamp or a value of hashkey.Of.
func Allow(patterns ...string) InheritOption { return newPatterns(true, patterns) }

func newPatterns(allow bool, list []string) patterns {
	list = slices.Clone(list)
	for i := range list {
		list[i] = strings.TrimSpace(list[i])
	}
	return patterns{allow, list}
}

// Inherit returns a copy of the labels or annotations that a child may take
// from its parent, or nil if parent is nil.
//
// It drops the keys that would make a tool prune, refuse, replicate or claim the
// child. The list, in this package's bookkeeping.go, covers Kubernetes' own
// controllers and widely used tools such as kubectl, Helm, Argo CD, Flux, Karmada
// and Crossplane. It also drops every entry whose value is a [Tracker]'s record,
// a stamp or a value of hashkey.Of. It keeps keys that a user sets and that claim
// nothing, such as sidecar injection, a queue's name or Argo CD's sync options.
//
// A later release may change the list, so build no selector from the result. To
// inherit a fixed list of keys, pass Deny("*") and [Allow].
func Inherit(parent map[string]string, opts ...InheritOption) map[string]string {
	if parent == nil {
		return nil
	}
	child := make(map[string]string, len(parent))
	for k, v := range parent {
		isMark := mark.TypeOf(v) != mark.None || mark.IsKey(v)
		if !isMark && inheritable(k, opts) {
			child[k] = v
		}
	}
	return child
}

func inheritable(key string, opts []InheritOption) bool {
	allow, deny := -1, -1
	for _, opt := range opts {
		if p, _ := opt.(patterns); p.allow {
			allow = max(allow, bestMatch(p.list, key))
		} else {
			deny = max(deny, bestMatch(p.list, key))
		}
	}
	if allow < 0 && deny < 0 {
		return !isBookkeeping(key)
	}
	return allow > deny
}

// bestMatch returns how specific the best pattern that matches key is, or -1 if
// none matches. A whole key is more specific than any prefix.
func bestMatch(list []string, key string) int {
	best := -1
	for _, pattern := range list {
		if pattern == key {
			return len(key) + 1
		}
		if prefix, ok := strings.CutSuffix(pattern, "*"); ok && strings.HasPrefix(key, prefix) {
			best = max(best, len(prefix))
		}
	}
	return best
}
