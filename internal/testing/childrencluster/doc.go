// Package childrencluster tests the children module on a real control plane.
package childrencluster
