// Package inspect answers questions about ownership from a saved copy of a cluster's
// objects. It is the code of cmd/kubectl-kinship and of examples/inspect.
package inspect

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/kinship/kinship/names"
)

// Command is a program that runs this package.
type Command struct {
	// Name is what the user typed to run it.
	Name string
	// Help, if not empty, follows the usage in the answer to -h.
	Help string
	// Sample, if not nil, is read when the arguments name no file. Otherwise standard input is.
	Sample     []byte
	SampleName string
}

// Run runs the command with args, which do not include its name.
func (cmd Command) Run(args []string, stdin io.Reader, stdout, stderr io.Writer) (exitCode int) {
	opts, err := parseArgs(args)
	if err == nil && opts.file == "" && cmd.Sample == nil {
		opts.file = "-"
		if isTerminal(stdin) {
			err = fmt.Errorf("it contacts no cluster, so name a file or use a pipe: kubectl get all -o json | %s -check", cmd.Name)
		}
	}
	if err != nil {
		return cmd.explain(err, stdout, stderr)
	}
	name := cmp.Or(opts.file, cmd.SampleName)
	if name == "-" {
		name = "standard input"
	}
	warn := func(text string) { printLine(stderr, "%s: %s: %s", cmd.Name, name, text) }

	c, err := cmd.load(opts.file, stdin)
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

// explain answers wrong arguments, or a request for help.
func (cmd Command) explain(err error, stdout, stderr io.Writer) (exitCode int) {
	const usage = "usage: %s [-object Kind.group/namespace/name | -check] [FILE|-]"
	switch {
	case !errors.Is(err, flag.ErrHelp):
		printLine(stderr, "%s: %v", cmd.Name, err)
	case cmd.Help != "":
		_, _ = fmt.Fprintf(stdout, usage+"\n\n%s", cmd.Name, cmd.Help)
		return 0
	}
	printLine(stderr, usage, cmd.Name)
	return 2
}

// stat returns nil unless r is a file.
func stat(r io.Reader) fs.FileInfo {
	if f, ok := r.(fs.File); ok {
		if info, err := f.Stat(); err == nil {
			return info
		}
	}
	return nil
}

// isTerminal is also true of another device, such as /dev/null, which has no objects either.
func isTerminal(r io.Reader) bool {
	info := stat(r)
	return info != nil && info.Mode()&fs.ModeCharDevice != 0
}

type options struct {
	file   string // empty if none was named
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

func (cmd Command) load(file string, stdin io.Reader) (*cluster, error) {
	input := stdin
	switch file {
	case "":
		input = bytes.NewReader(cmd.Sample)
	case "-":
	default:
		f, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		defer func() { _ = f.Close() }()
		input = f
	}
	savedBy := time.Now()
	if info := stat(input); info != nil && info.Mode().IsRegular() {
		if info.Size() > standardLimits.jsonBytes {
			return nil, standardLimits.errJSONSize()
		}
		savedBy = info.ModTime()
	}
	c, err := read(input, standardLimits)
	if err != nil {
		return nil, err
	}
	c.savedBy = savedBy
	return c, nil
}
