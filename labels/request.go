package labels

import (
	"fmt"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/internal/errs"
	"github.com/kinship/kinship/internal/mark"
	"github.com/kinship/kinship/internal/objmeta"
	"github.com/kinship/kinship/internal/quote"
	"github.com/kinship/kinship/internal/syntax"
)

// ErrInvalid means that an argument is nil or malformed, that the API server
// would refuse a key or a value, or that the annotations would pass its limit of
// 256 KiB. Retrying won't help.
var ErrInvalid = errs.ErrInvalid

func failed(obj metav1.Object, sentinel, cause error) error {
	return fmt.Errorf("labels: %s: %w: %w", objmeta.Describe(obj), sentinel, cause)
}

// request holds the entries that an object has, and the validated entries that
// the caller wants it to have.
type request struct{ labels, annotations side }

// side is the label or the annotation half of a request.
type side struct {
	isLabels         bool
	current, desired map[string]string
	// The label half needs the annotations too: they show which labels go with a stamp.
	currentAnnotations, desiredAnnotations map[string]string
}

func newRequest(obj metav1.Object, labels, annotations map[string]string) (request, error) {
	haveLabels, haveAnnotations, err := objmeta.Maps(obj)
	if err == nil {
		err = validate(labels, checkLabel)
	}
	if err == nil {
		err = validate(annotations, checkAnnotation)
	}
	return request{
		labels:      side{true, haveLabels, labels, haveAnnotations, annotations},
		annotations: side{false, haveAnnotations, annotations, haveAnnotations, annotations},
	}, err
}

func (r *request) newEdit() objmeta.Edit {
	return objmeta.NewEdit(r.labels.current, r.annotations.current)
}

// holdsMark reports whether the object has a mark under key. A mark is a record,
// a stamp, or the label that goes with a stamp.
func (s *side) holdsMark(key string) bool { return s.isMark(s.currentAnnotations[key]) }

// isCopiedMark reports whether the desired key is another object's mark.
func (s *side) isCopiedMark(key string) bool { return s.isMark(s.desiredAnnotations[key]) }

func (s *side) isMark(annotation string) bool {
	t := mark.TypeOf(annotation)
	if t == mark.Record {
		return !s.isLabels
	}
	return t.HasLabel()
}

// validate returns the error for the first bad key in sorted order, so that the
// error doesn't depend on the map's order.
func validate(m map[string]string, check func(key, value string) error) (err error) {
	var first string
	for k, v := range m {
		if err != nil && k > first {
			continue
		}
		if bad := check(k, v); bad != nil {
			first, err = k, bad
		}
	}
	return err
}

func checkLabel(key, value string) error {
	if err := syntax.CheckKey(key); err != nil {
		return fmt.Errorf("label key %s: %w", quote.String(key), err)
	}
	if err := syntax.CheckValue(value); err != nil {
		return fmt.Errorf("value %s of label %q: %w", quote.String(value), key, err)
	}
	return nil
}

func checkAnnotation(key, value string) error {
	if err := syntax.CheckAnnotationKey(key); err != nil {
		return fmt.Errorf("annotation key %s: %w", quote.String(key), err)
	}
	// Encoding it as JSON would alter it, so every Sync would see a change.
	if !utf8.ValidString(value) {
		return fmt.Errorf("value of annotation %q: it is not UTF-8", key)
	}
	return nil
}
