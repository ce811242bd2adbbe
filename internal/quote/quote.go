// Package quote makes a user's text safe to put in a message.
package quote

import "strconv"

// limit is the length of the longest label key: a subdomain, a slash and a name.
const limit = 253 + 1 + 63

// String returns s in quotation marks, with control characters escaped. It cuts
// s short if it is longer than any valid name or key.
func String(s string) string {
	if len(s) > limit {
		return strconv.Quote(s[:limit]) + "..."
	}
	return strconv.Quote(s)
}
