package recipes

import (
	"bufio"
	"errors"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
)

// fromManifests makes a child of each YAML document. A namespaced object that names no namespace gets this one.
func fromManifests(c client.Client, namespace, manifests string) (want []children.Child, err error) {
	documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(manifests)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return want, nil
		}
		obj := &unstructured.Unstructured{}
		if err := errors.Join(err, yaml.Unmarshal(document, &obj.Object)); err != nil {
			return nil, err
		}
		if len(obj.Object) == 0 {
			continue // a template that rendered nothing
		}
		switch namespaced, err := c.IsObjectNamespaced(obj); {
		case err != nil:
			return nil, err
		case !namespaced:
			obj.SetNamespace("")
		case obj.GetNamespace() == "":
			obj.SetNamespace(namespace)
		}
		want = append(want, children.Apply(client.ApplyConfigurationFromUnstructured(obj)))
	}
}
