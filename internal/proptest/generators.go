package proptest

import (
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/kinship/kinship/names"
)

// Text draws strings full of separators, long runs, case and other scripts.
func Text() *rapid.Generator[string] {
	piece := rapid.OneOf(
		rapid.SampledFrom([]string{
			"a", "b", "A", "7", "web", "-", ".", "/", ":", "_", "%", "%2F", " ", `"`, ",", "=", "\n", "\x00", "\xff",
			"é", "e\u0301", "管", strings.Repeat("a", 70), strings.Repeat("ab.", 40),
		}),
		rapid.StringN(0, 3, -1),
	)
	return rapid.Map(rapid.SliceOfN(piece, 0, 6), func(pieces []string) string { return strings.Join(pieces, "") })
}

// NearMiss draws a list that is as long as parts, and differs from it only slightly.
func NearMiss(parts []string) *rapid.Generator[[]string] {
	return rapid.Custom(func(t *rapid.T) []string {
		near := slices.Clone(parts)
		i := rapid.IntRange(0, len(near)-1).Draw(t, "part")
		j := (i + 1) % len(near)
		switch rapid.IntRange(0, 4).Draw(t, "change") {
		case 0: // the same text, with a boundary elsewhere
			cut := rapid.IntRange(0, len(near[i])).Draw(t, "cut")
			near[i], near[j] = near[i][:cut], near[i][cut:]+near[j]
		case 1: // a separator moves
			sep := rapid.SampledFrom([]string{"-", "/", "."}).Draw(t, "separator")
			if k := strings.LastIndex(near[i], sep); k >= 0 {
				near[i], near[j] = near[i][:k], near[i][k+1:]+sep+near[j]
			}
		case 2:
			near[i] = strings.ToUpper(near[i])
		case 3:
			near[i], near[j] = near[j], near[i]
		}
		if slices.Equal(near, parts) {
			near[i] += rapid.SampledFrom([]string{"a", "-", "."}).Draw(t, "tail")
		}
		return near
	})
}

// ID draws IDs that have a kind and a name, and any text in any field.
func ID() *rapid.Generator[names.ID] {
	return rapid.Map(rapid.SliceOfN(Text(), 4, 4), idOf)
}

// NearID draws another ID that differs from id only slightly.
func NearID(id names.ID) *rapid.Generator[names.ID] {
	near := rapid.Map(NearMiss([]string{id.Kind, id.Group, id.Namespace, id.Name}), idOf)
	return near.Filter(func(other names.ID) bool { return other != id })
}

func idOf(parts []string) names.ID {
	id := names.ID{Kind: parts[0], Group: parts[1], Namespace: parts[2], Name: parts[3]}
	if id.Kind == "" {
		id.Kind = "Widget"
	}
	if id.Name == "" {
		id.Name = "w"
	}
	return id
}

// Map draws maps over a few keys and values, so that two draws overlap.
func Map() *rapid.Generator[map[string]string] {
	keys := rapid.SampledFrom([]string{"a", "b", "c", "team", "example.com/a"})
	return rapid.OneOf(rapid.MapOf(keys, rapid.SampledFrom([]string{"", "1", "2"})), rapid.Just[map[string]string](nil))
}
