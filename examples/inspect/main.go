// Inspect is cmd/kubectl-kinship with a built-in sample, which it reads if no file is named.
//
//	go run -C examples ./inspect
//	go run -C examples ./inspect -check
//	go run -C examples ./inspect -object Deployment.apps/shop/web
package main

import (
	_ "embed"
	"os"

	"github.com/kinship/kinship/internal/inspect"
)

//go:embed shop.yaml
var sample []byte

func main() {
	cmd := inspect.Command{Name: "inspect", Sample: sample, SampleName: "shop.yaml"}
	os.Exit(cmd.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
