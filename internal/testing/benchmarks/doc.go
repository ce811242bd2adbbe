// Package benchmarks measures kinship beside the helpers that it replaces, and
// at cluster scale. Run it with "make bench"; docs/performance.md has the figures.
package benchmarks
