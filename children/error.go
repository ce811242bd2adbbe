package children

import (
	"fmt"
	"strings"

	"github.com/kinship/kinship/children/internal/explain"
)

// few is how many errors a pass spells out, and how many Events it records.
const few = 5

// passError joins the errors of a pass, worst first.
type passError []error

func (e passError) Unwrap() []error { return e }

func (e passError) Error() string {
	const limit = 2048
	var lines []string
	for _, err := range e[:min(len(e), few)] {
		lines = append(lines, explain.Cut(err.Error(), limit))
	}
	if len(e) > few {
		lines = append(lines, fmt.Sprintf("children: and %d more errors", len(e)-few))
	}
	return strings.Join(lines, "\n")
}
