package names

// A stem is the readable part of a generated name: words of lower-case letters
// and digits, each followed by one dash. With a digest after it, a stem is valid
// under every rule. It has no dots, so a controller can safely cut it anywhere.

// appendWords appends the words of part to stem. It stops reading part once stem has limit bytes.
func appendWords(stem []byte, part string, limit int) []byte {
	for _, r := range part {
		if len(stem) >= limit {
			break
		}
		if c := fold(r); c != '-' {
			stem = append(stem, c)
		} else if !isAccent(r) {
			stem = endWord(stem)
		}
	}
	return endWord(stem)
}

// endWord appends a dash, unless stem is empty or ends with one.
func endWord(stem []byte) []byte {
	if len(stem) == 0 || stem[len(stem)-1] == '-' {
		return stem
	}
	return append(stem, '-')
}

// latin holds the base letters of U+00C0 to U+017F. It is spelled out because
// Unicode's tables change and names must not.
const latin = "" +
	"aaaaaaaceeeeiiiidnooooo-ouuuuytsaaaaaaaceeeeiiiidnooooo-ouuuuyty" +
	"aaaaaaccccccccddddeeeeeeeeeegggggggghhhhiiiiiiiiiiiijjkkklllllll" +
	"lllnnnnnnnnnoooooooorrrrrrssssssssttttttuuuuuuuuuuuuwwyyyzzzzzzs"

// fold returns the letter or digit that stands for r in a stem, or a dash if there is none.
func fold(r rune) byte {
	switch {
	case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
		return byte(r)
	case 'A' <= r && r <= 'Z':
		return byte(r) - 'A' + 'a'
	case 0xC0 <= r && r <= 0x17F:
		return latin[r-0xC0]
	}
	return '-'
}

// isAccent reports whether r is a combining accent, which does not end a word.
func isAccent(r rune) bool { return 0x300 <= r && r <= 0x36F }
