package main

// TestChaos compiles this file into the operator, and redirects two of the reconciler's calls here.

import (
	"context"

	"github.com/kinship/kinship/children"
)

const flawKey = "example.com/flaw"

func flawedRetain(db *Database) children.Option {
	if db.Annotations[flawKey] == "forgets Retain" {
		return nil
	}
	return children.Retain()
}

func flawedSync(set *children.Set, ctx context.Context, db *Database, want ...children.Child) (children.Report, error) {
	if db.Annotations[flawKey] == "fails a build" {
		report, err := set.Sync(ctx, db)
		report.Problems = append(report.Problems, children.Problem{Reason: children.ReasonFailed, Message: "no child could be built"})
		return report, err
	}
	return set.Sync(ctx, db, want...)
}
