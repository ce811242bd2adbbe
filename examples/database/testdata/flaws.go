package main

// TestChaos compiles this file into the operator, and redirects two of the reconciler's calls here.

import (
	"context"
	"errors"

	"github.com/kinship/kinship/children"
)

const flawKey = "example.com/flaw"

func flawedRetain(cache *Cache) children.Option {
	if cache.Annotations[flawKey] == "forgets Retain" {
		return nil
	}
	return children.Retain()
}

func flawedSync(set *children.Set, ctx context.Context, cache *Cache, want ...children.Child) (children.Report, error) {
	if cache.Annotations[flawKey] == "fails a build" {
		report, err := set.Sync(ctx, cache)
		return report, errors.Join(err, errors.New("no child could be built"))
	}
	return set.Sync(ctx, cache, want...)
}
