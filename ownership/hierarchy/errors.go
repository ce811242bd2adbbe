package hierarchy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kinship/kinship/internal/errs"
	"github.com/kinship/kinship/internal/idtext"
	"github.com/kinship/kinship/internal/quote"
	"github.com/kinship/kinship/names"
)

var (
	// ErrUntracked means that a kind would go straight from Ignore to Propagate
	// or OptIn. Its objects are unknown, so the change can't be checked.
	ErrUntracked = errors.New("the type is ignored, so its objects are unknown; set it to Remove first")
	// ErrCycle means that the new parent is the namespace itself, or is below it.
	ErrCycle = errors.New("the namespaces would form a cycle")
	// ErrInvalid means that an argument is nil or malformed.
	ErrInvalid = errs.ErrInvalid

	errNilForest = fmt.Errorf("hierarchy: %w: the Forest is nil", ErrInvalid)
)

// maxShown keeps a denial short enough to read, and to fit in a response.
const maxShown = 20

// cycleError shows a path from child to parent. It leaves out the middle of a long one.
func cycleError(path []string) error {
	hidden := len(path) - maxShown
	if hidden > 0 {
		path = slices.Delete(path, maxShown/2, maxShown/2+hidden)
	}
	for i := range path {
		path[i] = quote.String(path[i])
	}
	if hidden > 0 {
		path = slices.Insert(path, maxShown/2, fmt.Sprintf("(%d more)", hidden))
	}
	return fmt.Errorf("hierarchy: %w: %s", ErrCycle, strings.Join(path, " -> "))
}

// Conflict is a source, and the user's object that its copy would overwrite.
type Conflict struct{ Source, Overwritten names.ID }

// ConflictError lists every conflict that a change would newly cause, sorted
// by Source and then by Overwritten.
type ConflictError struct{ Conflicts []Conflict }

// Error returns a text for a webhook's denial. It lists the first 20 conflicts,
// grouped by kind, counts the rest, and says what the user can do.
func (e *ConflictError) Error() string {
	if e == nil {
		return "<nil>"
	}
	var b strings.Builder
	b.WriteString("this change would overwrite users' objects:\n")
	shown := e.Conflicts[:min(len(e.Conflicts), maxShown)]
	for i, c := range shown {
		if kind := c.Source.GroupKind(); i == 0 || kind != shown[i-1].Source.GroupKind() {
			fmt.Fprintf(&b, "%s:\n", idtext.AppendEscaped(nil, kind.String()))
		}
		fmt.Fprintf(&b, "  %s in namespace %s would overwrite the one in %s\n",
			quote.String(c.Source.Name), quote.String(c.Source.Namespace), quote.String(c.Overwritten.Namespace))
	}
	if rest := len(e.Conflicts) - len(shown); rest > 0 {
		fmt.Fprintf(&b, "and %d more\n", rest)
	}
	b.WriteString("Rename or delete one object of each pair, then try again.")
	return b.String()
}

// conflictError returns a [*ConflictError], or nil if there are no conflicts.
func conflictError(conflicts []Conflict) error {
	if len(conflicts) == 0 {
		return nil
	}
	slices.SortFunc(conflicts, func(a, b Conflict) int {
		if a.Source != b.Source {
			return a.Source.Compare(b.Source)
		}
		return a.Overwritten.Compare(b.Overwritten)
	})
	return &ConflictError{conflicts}
}
