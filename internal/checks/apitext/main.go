// Apitext prints the exported API of the packages that its arguments match, one
// declaration, field or method to a line, so that a review can read a change.
// It leaves out commands and internal packages.
package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
)

func main() {
	packages, err := load(os.Args[1:])
	if err != nil {
		log.Fatal(err)
	}
	separator := ""
	for _, pkg := range packages {
		if pkg.Name() == "main" || strings.Contains(pkg.Path()+"/", "/internal/") {
			continue
		}
		fmt.Print(separator, strings.Join(describe(pkg), "\n"), "\n")
		separator = "\n"
	}
}

// load compiles the packages, and reads their types from the compiler's output.
func load(patterns []string) ([]*types.Package, error) {
	list := exec.Command("go", append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, patterns...)...)
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	var packages []*types.Package
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if file == "" {
			continue // a folder of tests
		}
		open := func(string) (io.ReadCloser, error) { return os.Open(file) }
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
		if err != nil {
			return nil, err
		}
		packages = append(packages, pkg)
	}
	return packages, nil
}
