// Package recipes has the code that the manual says to copy, one recipe in each file.
//
// The RBAC markers in a file are the permissions that its recipe needs. A method of reconciler also needs
// those in reconciler.go. The tests have the build tag "cluster", and run on a real control plane with no others.
package recipes
