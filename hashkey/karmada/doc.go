// Package karmada reproduces the labels and names that Karmada gives to Works, so
// that a controller that used them can move to a [hashkey.Marker] while it runs.
//
// Karmada finds a binding's Works by a label. Pass [hashkey.WithLegacy] a scheme
// for each release that may have written Works, oldest first:
//
//	v0.10.0           V0_10_0.ResourceBinding()
//	v0.10.1 to v1.4   V0_10_1.ResourceBinding()
//	v1.5 to v1.9      V1_5_0.ResourceBinding()
//	v1.10 and later   ResourceBindingByID(get)
//
// Each has a counterpart for ClusterResourceBindings, and one Marker can list
// both. Releases before v0.10.0 used other labels, which have no scheme here.
//
// Up to v1.9 the label holds a 32-bit hash of the binding's name, so two bindings
// can collide. From v1.10 it holds the binding's permanent ID, a random UUID.
//
// Karmada's names can collide too, and are neither shortened nor validated. Use
// [Release.WorkName] and [Release.BindingName] to find objects that exist, and
// package names for new ones.
package karmada
