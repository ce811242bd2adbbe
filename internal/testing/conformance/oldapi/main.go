// Oldapi reads a PodTemplateSpec as JSON, and prints its content hash. A test
// builds it with the oldest supported k8s.io/api.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"

	"github.com/kinship/kinship/hashkey"
)

func main() {
	var template corev1.PodTemplateSpec
	if err := json.NewDecoder(os.Stdin).Decode(&template); err != nil {
		log.Fatal(err)
	}
	hash, err := hashkey.Content(template)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(hash)
}
