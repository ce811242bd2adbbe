// Package recipes has the code that the manual says to copy, one recipe in each file.
//
// The tests have the build tag "cluster", and run on a real control plane.
package recipes
