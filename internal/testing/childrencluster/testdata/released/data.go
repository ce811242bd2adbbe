package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kinship/kinship/children"
)

// This file has the release's recipes for a generated password, and for a StatefulSet's claims.

func exists[T any](T) bool { return true }

func password(home string, retain bool) children.Child {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "password"}}
	return children.Update(secret, func() error {
		if secret.Data == nil {
			secret.Data = map[string][]byte{"password": []byte(rand.Text())}
		}
		return nil
	}, children.Retain(retain), children.Await(exists[*corev1.Secret]))
}

func withClaims(config string, retain bool) (want []children.Child) {
	pods := &appsv1ac.StatefulSetApplyConfiguration{}
	check(json.Unmarshal([]byte(config), pods))
	for _, template := range pods.Spec.VolumeClaimTemplates {
		for i := range *pods.Spec.Replicas {
			name := fmt.Sprintf("%s-%s-%d", *template.Name, *pods.Name, i)
			claim := corev1ac.PersistentVolumeClaim(name, *pods.Namespace).WithSpec(template.Spec)
			want = append(want, children.Apply(claim, children.Retain(retain), children.Adopt(), children.Await(exists[*corev1.PersistentVolumeClaim])))
		}
	}
	return append(want, children.Apply(pods))
}
