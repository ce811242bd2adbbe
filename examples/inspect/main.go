// Inspect answers questions about ownership from a saved copy of a cluster's objects.
//
//	inspect [FILE|-]             each pod's owners, and the policy that controls it
//	inspect -object ID [FILE|-]  one object's owners and dependents, what holds it, and what deleting it takes along
//	inspect -check [FILE|-]      one line for each problem
//
// It reads a file, or standard input for "-", in the YAML or JSON that kubectl
// writes. With neither, it reads a built-in sample. It contacts no cluster.
//
//	kubectl get pods,replicasets,deployments,vpa -o json | go run ./examples/inspect -
//
// An ID is Kind.group/namespace/name, such as Deployment.apps/shop/web. The
// group and the namespace may be left out if only one object fits. A policy is
// any object with spec.targetRef, spec.targetRefs or spec.scaleTargetRef.
//
// The exit code is 2 for wrong arguments. It is 1 if the input can't be read, if
// -object finds no such object, or if -check finds a problem.
//
// The input may have 4 GiB of JSON or 32 MiB of YAML, with a million objects and
// Lists nested 10 deep. Larger input is refused; limits.go has every limit.
package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/kinship/kinship/names"
)

const usage = "usage: inspect [-object Kind.group/namespace/name | -check] [FILE|-]"

//go:embed shop.yaml
var sample []byte

func main() {
	os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func run(args []string, stdin io.Reader, stdout, stderr io.Writer) (exitCode int) {
	opts, err := parseArgs(args)
	if err != nil {
		if !errors.Is(err, flag.ErrHelp) {
			printLine(stderr, "inspect: %v", err)
		}
		printLine(stderr, usage)
		return 2
	}
	name := cmp.Or(opts.file, "shop.yaml")
	if name == "-" {
		name = "standard input"
	}
	warn := func(text string) { printLine(stderr, "inspect: %s: %s", name, text) }

	c, err := load(opts.file, stdin)
	if err != nil {
		warn(err.Error())
		return 1
	}
	out := bufio.NewWriter(stdout) // Flush reports any failed write
	switch {
	case opts.check:
		if check(c, out, warn) > 0 {
			exitCode = 1
		}
	case opts.object != names.ID{}:
		err = showObject(c, opts.object, out)
	default:
		err = listPods(context.Background(), c, out, warn)
	}
	if err := cmp.Or(err, out.Flush()); err != nil {
		warn(err.Error())
		return 1
	}
	return exitCode
}

type options struct {
	file   string // empty for the sample
	object names.ID
	check  bool
}

func parseArgs(args []string) (options, error) {
	var opts options
	flags := flag.NewFlagSet("inspect", flag.ContinueOnError)
	flags.SetOutput(io.Discard) // it would print an argument unescaped
	flags.BoolVar(&opts.check, "check", false, "")
	flags.Func("object", "", func(text string) (err error) {
		opts.object, err = names.ParseID(text)
		return err
	})
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	opts.file = flags.Arg(0)
	switch {
	case flags.NArg() > 1:
		return opts, fmt.Errorf("unexpected %q: give the flags first, and then one file", flags.Arg(1))
	case flags.NArg() == 1 && opts.file == "":
		return opts, errors.New("the file name is empty")
	case opts.check && opts.object != names.ID{}:
		return opts, errors.New("give -object or -check, not both")
	}
	return opts, nil
}

func load(file string, stdin io.Reader) (*cluster, error) {
	switch file {
	case "":
		return read(bytes.NewReader(sample), standardLimits)
	case "-":
		return read(stdin, standardLimits)
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err == nil && info.Size() > standardLimits.jsonBytes {
		return nil, standardLimits.errJSONSize()
	}
	return read(f, standardLimits)
}
