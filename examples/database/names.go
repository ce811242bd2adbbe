package main

import (
	"errors"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kinship/kinship/names"
)

// childNames are the names and the selector of one Database's children.
type childNames struct {
	password, service, pods, migration string
	selector                           labels.Set
}

// namesFor keeps the namespace out of the names. If it is restored into another namespace, the
// Database then finds its restored claims, and does not start with empty ones beside them.
func namesFor(db *Database) (childNames, error) {
	var errs error
	check := func(name string, err error) string {
		errs = errors.Join(errs, err)
		return name
	}
	name := childNames{
		password:  check(names.Subdomain.Join(db.Name, "password")), // a user's Secret may well have the Database's own name
		service:   check(names.Service.Fit(db.Name)),
		pods:      check(names.StatefulSet.Fit(db.Name)),
		migration: check(names.Job.Fit(db.Name)),
		selector:  labels.Set{"db.example.com/name": check(names.LabelValue.Fit(db.Name))},
	}
	return name, errs
}
