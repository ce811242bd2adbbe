// Package digest is the hashing behind names, keys and content hashes.
// Its output is stored in clusters and must never change: see docs/formats.md.
package digest

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
)

// The first byte of every hashed input, so that no two uses share a digest.
const (
	Child   = 'C'
	Content = 'H'
	Fit     = 'F'
	Join    = 'J'
	Key     = 'K'
)

const (
	// Alphabet is RFC 4648's, in lower case.
	Alphabet = "abcdefghijklmnopqrstuvwxyz234567"
	// ShortLen is the length of what AppendShort appends.
	ShortLen = 13
	// LongLen is the length of what AppendLong appends.
	LongLen = 26
)

var encoding = base32.NewEncoding(Alphabet).WithPadding(base32.NoPadding)

// AppendField appends the length of s and then s, so that "ab","c" and "a","bc" hash differently.
func AppendField(input []byte, s string) []byte {
	return append(binary.AppendUvarint(input, uint64(len(s))), s...)
}

// AppendFields calls AppendField for each field.
func AppendFields(input []byte, fields ...string) []byte {
	for _, s := range fields {
		input = AppendField(input, s)
	}
	return input
}

// AppendShort appends 64 bits of the hash of input. The first character is a
// letter, so the digest alone is a valid name of any kind.
func AppendShort(dst, input []byte) []byte {
	sum := sha256.Sum256(input)
	sum[0] &= 0x7f
	return encoding.AppendEncode(dst, sum[:10])[:len(dst)+ShortLen]
}

// AppendLong appends 128 bits of the hash of input.
func AppendLong(dst, input []byte) []byte {
	sum := sha256.Sum256(input)
	return encoding.AppendEncode(dst, sum[:16])
}
