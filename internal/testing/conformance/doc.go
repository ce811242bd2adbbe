// Package conformance holds kinship's assumptions against a real API server
// and controller manager. Run it with "make test-cluster".
package conformance
