package children_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/children"
	"github.com/kinship/kinship/children/childrentest"
	"github.com/kinship/kinship/hashkey"
)

type vector struct {
	Key, Owner, Option, FieldManager string
	Config                           *unstructured.Unstructured
	Labels, Annotations              strs

	UID              types.UID
	OwnerAnnotations strs
	Witness          *unstructured.Unstructured
}

func readVectors(t *testing.T, file string) (vectors []vector) {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &vectors))
	require.NotEmpty(t, vectors)
	return vectors
}

func (v vector) newWorld(t *testing.T) *world {
	w := newWorld(t, func(c *children.Config) { c.Marker = hashkey.MustNewMarker(v.Key) })
	if v.Owner != w.owner.Name {
		w.owner = w.newOwner("home", v.Owner)
	}
	return w
}

// The vectors are of a child that is both shared and applied.
func TestStoredBytesMatchTheGoldenVectors(t *testing.T) {
	for _, v := range readVectors(t, "testdata/golden.json") {
		w := v.newWorld(t)
		w.sync(children.Apply(client.ApplyConfigurationFromUnstructured(v.Config), children.Shared()))
		child := v.Config.DeepCopy()
		require.NoError(t, w.Get(t.Context(), client.ObjectKeyFromObject(child), child))
		assert.Equal(t, v.Labels, child.GetLabels())
		assert.Equal(t, v.Annotations, child.GetAnnotations())
		assert.Equal(t, v.FieldManager, child.GetManagedFields()[0].Manager)
	}
}

func (v vector) child() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "home", Name: "child", Labels: v.Labels, Annotations: v.Annotations}}
}

func TestRecordsMatchTheGoldenVectors(t *testing.T) {
	options := map[string]children.Option{"Retain(true)": retain, "DeleteFirst()": children.DeleteFirst()}
	for _, v := range readVectors(t, "testdata/golden_records.json") {
		option, isWritten := options[v.Option]
		w := v.newWorld(t)
		create(w, v.child())
		if !isWritten {
			// The record .unretained reads as "retained, and wanted by this owner".
			assert.Equal(t, children.Report{Retained: ids("home/child")}, w.sync())
			w.config.DeleteData = always
			w.restart()
			assert.Equal(t, children.Report{Deleted: ids("home/child")}, w.sync())
			continue
		}
		assert.Zero(t, w.sync(byKeep("home", "child", nil, option)), "what another program wrote is read as that option")

		w = v.newWorld(t)
		w.sync(byUpdate("home", "child", v1, option))
		child := w.read("home", "child")
		assert.Equal(t, v.Labels, child.Labels)
		assert.Equal(t, v.Annotations, child.Annotations)
	}
}

func TestTheNoteAndTheWitnessMatchTheGoldenVectors(t *testing.T) {
	for _, v := range readVectors(t, "testdata/golden_witness.json") {
		start := func(owner metav1.ObjectMeta, others ...client.Object) *world {
			owner.Namespace, owner.Name, owner.UID = "home", v.Owner, v.UID
			w := newWorld(t)
			w.Cluster = childrentest.New(nil, append(others, &appsv1.Deployment{ObjectMeta: owner})...) // Create would choose the UID
			w.config.Client, w.config.Live, w.config.Marker, w.config.DeleteData = w.cachedClient(), w.liveReader(), hashkey.MustNewMarker(v.Key), always
			w.restart()
			w.owner.Name = v.Owner
			w.rereadOwner()
			return w
		}
		w := start(metav1.ObjectMeta{})
		w.sync(byUpdate("home", "child", v1, retain))
		w.rereadOwner()
		assert.Equal(t, v.OwnerAnnotations, w.owner.Annotations)
		assert.Equal(t, v.Labels, w.read("home", "child").Labels)
		assert.Equal(t, v.Annotations, w.read("home", "child").Annotations)
		witness := w.stored("ControllerRevision.apps/home/" + v.Witness.GetName())
		require.NotNil(t, witness, v.Witness.GetName())
		for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
			unstructured.RemoveNestedField(witness.Object, "metadata", field)
		}
		assert.Equal(t, v.Witness, witness)

		// What another program wrote from the vector is read as those marks.
		for _, policy := range cascades {
			w = start(metav1.ObjectMeta{Annotations: v.OwnerAnnotations, Finalizers: []string{finalizer.String()}}, v.child(), v.Witness)
			w.finishDelete(policy)
			assert.Equal(t, policy == orphaning, w.read("home", "child") != nil, policy)
		}
	}
}
