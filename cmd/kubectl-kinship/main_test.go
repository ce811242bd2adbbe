package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestThePluginGoesByTheNameThatItWasCalledBy(t *testing.T) {
	for path, want := range map[string]string{
		"/usr/local/bin/kubectl-kinship": "kubectl kinship",
		"kubectl-kinship.exe":            "kubectl kinship",
		"kubectl-who_owns":               "kubectl who-owns",
		"./who-owns":                     "who-owns",
	} {
		assert.Equal(t, want, calledAs(path))
	}
}
