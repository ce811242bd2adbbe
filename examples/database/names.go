package main

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kinship/kinship/names"
)

// childNames are the names and the selector of one Cache's children.
type childNames struct {
	pods, service, config      metav1.ObjectMeta
	claim, password, migration metav1.ObjectMeta
	secretCopy                 string
	selector                   map[string]string
}

// namesFor keeps the namespace out of the names in the Cache's own namespace. If
// it is restored into another one, the Cache then finds its restored StatefulSet,
// and does not start an empty one beside it.
func namesFor(cache *Cache) (childNames, error) {
	var errs error
	check := func(name string, err error) string {
		errs = errors.Join(errs, err)
		return name
	}
	local := func(rule names.Rule) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: cache.Namespace, Name: check(rule.Fit(cache.Name))}
	}
	name := childNames{
		pods: local(names.StatefulSet), service: local(names.Service), config: local(names.Subdomain),
		claim: local(names.Subdomain), migration: local(names.Job),
		// A user's Secret may well have the Cache's own name.
		password: metav1.ObjectMeta{Namespace: cache.Namespace, Name: check(names.Subdomain.Join(cache.Name, "password"))},
		// Caches of one name in two namespaces may both copy their Secret into a third.
		secretCopy: check(names.Subdomain.Child(names.IDOf(cacheKind.GroupKind(), cache), "auth")),
		selector:   map[string]string{"cache.example.com/name": check(names.LabelValue.Fit(cache.Name))},
	}
	return name, errs
}
