// Package sample has one declaration of each shape.
package sample

import (
	"io"
	"slices"
)

type Mode int

const (
	Off Mode = iota
	On
	hidden
)

var Default = On

type Alias = io.Reader

type Option interface {
	Name() string
	option()
}

type Point struct {
	X int `json:"x"`
	y int
}

func (Point) Norm() int { return 0 }
func (*Point) Move(int) {}
func (Point) private()  {}

type List[T any] struct {
	io.Closer
	Items []T
}

func (*List[T]) Add(item T) {}

func New[T any](opts ...Option) (*List[T], error) {
	for range slices.Values(opts) {
		return nil, io.EOF
	}
	return nil, nil
}
