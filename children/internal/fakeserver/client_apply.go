package fakeserver

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

// A SubResourceApply is a call such as Status().Apply.
type SubResourceApply struct {
	SubResource string
	Config      runtime.ApplyConfiguration
	Options     *client.ApplyOptions
	Forward     func(runtime.ApplyConfiguration) error // makes the call on the intercepted client, with this config
}

// OnSubResourceApply sets funcs.SubResourceApply, if there is such a field. It is newer than the oldest
// controller-runtime that this module builds with, so it can't be named.
func OnSubResourceApply(funcs *interceptor.Funcs, handle func(context.Context, SubResourceApply) error) {
	f := reflect.ValueOf(funcs).Elem().FieldByName("SubResourceApply")
	if !f.IsValid() {
		return
	}
	f.Set(reflect.MakeFunc(f.Type(), func(args []reflect.Value) []reflect.Value {
		ctx, base, opts := args[0], args[1].Interface().(client.Client), args[4]
		a := SubResourceApply{SubResource: args[2].String()}
		a.Config, _ = args[3].Interface().(runtime.ApplyConfiguration)
		method, _ := opts.Type().Elem().MethodByName("ApplyToSubResourceApply")
		all := reflect.New(method.Type.In(0).Elem())
		all.MethodByName("ApplyOpts").Call([]reflect.Value{opts})
		a.Options = all.Elem().FieldByName("ApplyOptions").Addr().Interface().(*client.ApplyOptions)
		a.Forward = func(config runtime.ApplyConfiguration) error {
			apply := reflect.ValueOf(base.SubResource(a.SubResource)).MethodByName("Apply")
			err, _ := apply.CallSlice([]reflect.Value{ctx, reflect.ValueOf(&config).Elem(), opts})[0].Interface().(error)
			return err
		}
		err := handle(ctx.Interface().(context.Context), a)
		return []reflect.Value{reflect.ValueOf(&err).Elem()}
	}))
}
