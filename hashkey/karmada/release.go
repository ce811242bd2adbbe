package karmada

import (
	"hash/fnv"
	"strconv"
	"strings"
)

// Release is a Karmada release in which a format changed. Each method returns
// what that release wrote. For a release that is older than a format, the method
// returns the format's first version.
type Release int

// The releases. For a release in between, use the one before it, with one
// exception: v1.2.7, v1.3.5, v1.4.3 and their later patches name Works as
// V1_5_0 does, so use V1_5_0 for their [Release.WorkName].
//
//nolint:revive // the underscores stand for a version's dots
const (
	V0_5_0 Release = iota + 1
	V0_6_0
	V0_8_0
	V0_10_0
	V0_10_1
	V1_4_0
	V1_5_0 // later releases kept its names, but v1.10.0 dropped the reference key
)

// ReferenceKey returns the hash of a binding's namespace and name that v0.10.0 to
// v1.9 put in a label on its Works. For a ClusterResourceBinding, leave namespace empty.
func (r Release) ReferenceKey(namespace, name string) string {
	switch {
	case r <= V0_10_0 && namespace == "":
		return hash("-" + name)
	case r <= V0_10_0, namespace == "": // v0.10.0 dropped the namespace by mistake
		return hash(name)
	case r < V1_5_0:
		return hash(namespace + "-" + name)
	}
	return hash(namespace + "/" + name)
}

// WorkName returns the name of the Work that propagates the given object.
func (r Release) WorkName(kind, namespace, name string) string {
	name = r.withoutColons(name)
	long := name + "-" + kind
	if namespace != "" {
		long = namespace + "-" + long
	}
	long = strings.ToLower(long)
	switch {
	case r < V0_8_0:
		return long
	case r >= V1_5_0:
		name = strings.ToLower(name)
	}
	return name + "-" + hash(long)
}

// BindingName returns the name of the binding that schedules the given object.
func (r Release) BindingName(kind, name string) string {
	return strings.ToLower(r.withoutColons(name) + "-" + kind)
}

func (r Release) withoutColons(name string) string {
	if r < V1_4_0 {
		return name
	}
	return strings.ReplaceAll(name, ":", ".")
}

// hash is 32-bit FNV-1a in decimal, with the digits 0 to 9 written as 456789bcdf.
func hash(s string) string {
	h := fnv.New32a()
	h.Write([]byte(s))
	digits := strconv.AppendUint(nil, uint64(h.Sum32()), 10)
	for i, d := range digits {
		digits[i] = "456789bcdf"[d-'0']
	}
	return string(digits)
}
