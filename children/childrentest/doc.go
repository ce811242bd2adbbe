// Package childrentest finds ownership faults in a reconciler, in a unit test. It needs no cluster, and the reconciler
// need not use kinship.
//
// An owner is the object that a reconciler is asked to reconcile, and its children are the objects that the reconciler
// creates for it. [TestReconciler] puts a reconciler through each [Hazard], such as a user's object at a child's name
// or a crash between two writes, and reports what was lost, leaked or overwritten.
//
// [Cluster] is the fake cluster that TestReconciler runs on. Use it for your own tests that depend on UIDs, cascading
// deletes or the garbage collector.
package childrentest
