package main

import (
	"fmt"
	"go/types"
	"path"
	"regexp"
	"strings"
)

// The compiler names the results of a function that returns from inside a range over a function.
var resultName = regexp.MustCompile(`#rv\d+ `)

// describe returns the lines for pkg, in the order of its names.
func describe(pkg *types.Package) []string {
	qualify := func(other *types.Package) string {
		if other == pkg {
			return ""
		}
		if strings.HasPrefix(other.Name(), "v1") {
			return path.Base(path.Dir(other.Path())) + other.Name() // as in metav1
		}
		return other.Name()
	}
	lines := []string{"package " + pkg.Path()}
	for _, name := range pkg.Scope().Names() {
		obj := pkg.Scope().Lookup(name)
		if !obj.Exported() {
			continue
		}
		line := types.ObjectString(obj, qualify)
		switch obj := obj.(type) {
		case *types.Const:
			lines = append(lines, line+" = "+obj.Val().ExactString())
		case *types.TypeName:
			if obj.IsAlias() {
				lines = append(lines, line)
			} else {
				lines = append(lines, describeType(obj.Type(), qualify)...)
			}
		default:
			lines = append(lines, line)
		}
	}
	for i, line := range lines {
		lines[i] = resultName.ReplaceAllString(line, "")
	}
	return lines
}

// describeType returns the lines for a defined type: itself, its fields and its methods.
func describeType(t types.Type, qualify types.Qualifier) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	declared := types.TypeString(t, qualify)
	name, _, _ := strings.Cut(declared, "[")

	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		add("type %s struct%s", declared, note(types.Comparable(t), "comparable"))
		for i := range underlying.NumFields() {
			if field := underlying.Field(i); field.Exported() {
				tag := underlying.Tag(i)
				add("field %s.%s %s%s%s", name, field.Name(), types.TypeString(field.Type(), qualify),
					note(field.Embedded(), "embedded"), note(tag != "", tag))
			}
		}
	case *types.Interface:
		sealed := false
		for method := range underlying.Methods() {
			sealed = sealed || !method.Exported()
		}
		add("type %s interface%s", declared, note(sealed, "sealed"))
	default:
		add("type %s %s", declared, types.TypeString(underlying, qualify))
	}

	// A pointer has the value's methods too, except that a pointer to an interface has none.
	onValue, all := types.NewMethodSet(t), types.NewMethodSet(types.NewPointer(t))
	if types.IsInterface(t) {
		all = onValue
	}
	for selection := range all.Methods() {
		method := selection.Obj()
		if !method.Exported() {
			continue
		}
		receiver := name
		if onValue.Lookup(nil, method.Name()) == nil {
			receiver = "*" + name
		}
		add("method (%s) %s%s", receiver, method.Name(), strings.TrimPrefix(types.TypeString(method.Type(), qualify), "func"))
	}
	return lines
}

func note(applies bool, text string) string {
	if applies {
		return " // " + text
	}
	return ""
}
