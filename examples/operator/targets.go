package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/names"
)

// annotation lists the namespaces to mirror to, between commas or spaces.
const annotation = "mirror.example.com/to"

// targets returns the namespaces that source lists, each once. A terminating
// source lists none, so that a typo can't block its deletion.
func targets(source client.Object) ([]string, error) {
	if source.GetDeletionTimestamp() != nil {
		return nil, nil
	}
	namespaces := strings.FieldsFunc(source.GetAnnotations()[annotation], func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for _, namespace := range namespaces {
		if err := names.DNSLabel.Validate(namespace); err != nil {
			return nil, fmt.Errorf("%s: %w", annotation, err)
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces), nil
}

// present leaves out the namespaces in which the server would refuse a mirror.
// It reads only the cache.
func (m *mirror) present(ctx context.Context, source *corev1.ConfigMap, namespaces []string) (present []string, err error) {
	var absent []string
	for _, name := range namespaces {
		namespace := &corev1.Namespace{}
		err := m.client.Get(ctx, client.ObjectKey{Name: name}, namespace)
		if apierrors.IsNotFound(err) || namespace.DeletionTimestamp != nil {
			// Keep a mirror that exists: the cache of namespaces may be behind.
			err = m.client.Get(ctx, client.ObjectKey{Namespace: name, Name: source.Name}, &corev1.ConfigMap{})
		}
		switch {
		case err == nil:
			present = append(present, name)
		case apierrors.IsNotFound(err):
			absent = append(absent, name)
		default:
			return nil, err
		}
	}
	if len(absent) > 0 {
		m.warn(source, nil, "NoNamespace", fmt.Sprintf("these namespaces get their mirror when they are created: %q", absent))
	}
	return present, nil
}
