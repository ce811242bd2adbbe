package hashkey

import (
	"slices"

	"github.com/kinship/kinship/internal/canonical"
	"github.com/kinship/kinship/internal/digest"
)

// ContentOption changes what [Content] covers.
type ContentOption interface{ contentOption() }

type exclude []string

func (exclude) contentOption() {}

// Exclude leaves one field out of the hash. The path is a list of JSON field
// names or map keys, starting at the hashed value. For a Deployment, it might be
// Exclude("spec", "replicas"). If the path reaches a list, the rest of the path
// applies to each element.
//
// A map key on the path may be absent. A path that the value's type can't have
// is an error.
//
// Exclude can change whether the field's parent counts. A parent in a map is
// left out if nothing else is in it, even if it was empty to begin with. A
// parent that a struct points to counts as {} even if it holds only the excluded
// field. If that matters, clear the field in a copy and hash the copy instead.
func Exclude(path ...string) ContentOption { return exclude(slices.Clone(path)) }

type keepNulls struct{}

func (keepNulls) contentOption() {}

// KeepNulls makes a null count if it is a map's value or a member of a JSON
// object. A struct's nil field still does not count. Use it where null has a
// meaning: in Helm values, {"probe": null} removes a default and {} keeps it;
// in a Secret's Data, a key with a nil value is still a key.
//
// A value without such nulls has the same hash with and without KeepNulls.
//
// The Unstructured form of a typed object can have nulls that a dependency
// upgrade removes, such as creationTimestamp. Hash the typed object, or
// [Exclude] those fields.
func KeepNulls() ContentOption { return keepNulls{} }

// Content returns a hash of v that changes when a spec is edited, but not when a
// dependency upgrade adds fields to its type. The hash is a label value of 26
// characters, and is the same in every release.
//
// Hash the object that you want, never the one that you read back, which has
// the API server's defaults in it. The typed and Unstructured forms of one
// object may hash differently.
//
// # What counts
//
// Content identifies fields by their JSON names. These don't affect the hash:
//
//   - the order of fields and of map keys
//   - a field that is null, and without [KeepNulls] a map value that is null
//   - whether a struct's slice or map field is nil or empty
//   - a struct's field that is not a pointer and holds its type's zero value
//
// These do: a pointer to a zero value, an empty map value or list element, the
// order of a list, and every digit of an int64. So use a pointer for a field
// whose zero overrides a default, and sort a list that you build from a map.
//
// A type with its own JSON form, such as Quantity, Time, IntOrString or
// RawExtension, counts by the value of that JSON. So does a struct that embeds
// such a type. A field that is added inside such a value counts unless its JSON
// is null or omitted.
//
// # Limits
//
//   - A new field changes the hash once something gives it a default. [Exclude]
//     the field, or hash the spec before you fill in defaults.
//   - The quantities 1Gi and 1073741824 have different JSON, so their hashes
//     differ. If users write both, convert quantities to one format first.
//   - Whoever can read the hash of a Secret can test guesses of its data. Hash
//     the Secret's UID and resourceVersion instead, or include a secret salt.
//   - Content differs from encoding/json in two cases. If two embedded structs
//     embed the same struct, Content ignores the fields of any struct embedded
//     in that one. And Content uses a tag name such as a'b, which encoding/json
//     ignores. For such a type, hash a json.RawMessage of its JSON.
//
// The error wraps [ErrInvalid]. It reports a cyclic value, a type that JSON
// can't hold, a struct with only unexported data, or nesting past 1,000 levels.
// Content can't detect a cycle inside a MarshalJSON method.
func Content(v any, opts ...ContentOption) (string, error) {
	var options canonical.Options
	for _, opt := range opts {
		switch opt := opt.(type) {
		case exclude:
			options.Exclude = append(options.Exclude, opt)
		case keepNulls:
			options.KeepNulls = true
		}
	}
	input, err := canonical.Append([]byte{digest.Content}, v, options)
	if err != nil {
		return "", invalid("content: %w", err)
	}
	return string(digest.AppendLong(nil, input)), nil
}
