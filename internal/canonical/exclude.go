package canonical

import (
	"errors"
	"fmt"
	"slices"
)

// exclusions is a tree of excluded paths. A nil tree excludes nothing.
type exclusions struct {
	name     string
	all      bool
	children []*exclusions
}

func newExclusions(paths [][]string) (*exclusions, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	root := &exclusions{}
	for _, path := range paths {
		if len(path) == 0 {
			return nil, errors.New("an excluded path is empty")
		}
		node := root
		for _, name := range path {
			child, _ := node.below(name)
			if child == nil {
				child = &exclusions{name: name}
				node.children = append(node.children, child)
			}
			node = child
		}
		node.all = true
	}
	return root, nil
}

// below returns what is excluded under name, and whether that is all of it.
func (x *exclusions) below(name string) (*exclusions, bool) {
	if x != nil {
		for _, child := range x.children {
			if child.name == name {
				return child, child.all
			}
		}
	}
	return nil, false
}

// check refuses a path that no value of the type can have. It looks at the type
// and not the value, so that a mistake shows even while a pointer on the path is nil.
func (x *exclusions) check(t *typeInfo) error {
	for depth := 0; t.elem != nil && t.form != formMap && depth < maxDepth; depth++ {
		t = t.elem
	}
	if x == nil || t.form == formJSON || t.form == formInterface {
		return nil
	}
	for _, child := range x.children {
		below := t.elem
		if t.form != formMap {
			i := slices.IndexFunc(t.fields, func(f field) bool { return f.name == child.name })
			if i < 0 {
				return fmt.Errorf("no field %.64q to exclude; give each JSON name of a path as its own argument", child.name)
			}
			below = t.fields[i].typ
		}
		if err := child.check(below); err != nil {
			return at(child.name, err)
		}
	}
	return nil
}
