// Package fidelity compares childrentest.Cluster with a real control plane.
//
// TestRandomSequences sends the same seeded sequences of writes to both. After each write it compares the errors, lets
// both garbage collectors finish, and compares the objects, managedFields included. If they differ where a real
// control plane's result depends on timing, the rest of that sequence is skipped. For a longer run, pass -sequences,
// and -seed for the first sequence's seed.
//
// TestRunWorkloadsIsTheStatefulSetController does the same for childrentest.RunWorkloads, with changes to a
// StatefulSet, its pods and its claims. It takes the same flags.
//
// The other tests compare the rules that differ from kind to kind, immutable fields, dry runs, lists, and odd or
// malformed requests. Lists by a field index are compared with a controller-runtime cache.
package fidelity
