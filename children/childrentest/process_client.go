package childrentest

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

// client returns a client whose every request goes through the trial.
func (p *process) client(cached bool) client.Client {
	funcs := interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
			stored := p.trial.blank.Kinds.KeyFor(obj)
			stored.Namespace, stored.Name = key.Namespace, key.Name
			return p.read(request{key: stored, cached: cached}, func() error {
				p.trial.seek(stored)
				if cached {
					return p.trial.reads.Get(p.cache, key, obj)
				}
				return c.Get(ctx, key, obj, opts...)
			})
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			gvk, _ := c.GroupVersionKindFor(list) // the List reports an unknown kind
			gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
			o := new(client.ListOptions).ApplyOptions(opts)
			key := fakeserver.Key{Kind: gvk.GroupKind(), Namespace: o.Namespace}
			return p.read(request{key, fmt.Sprint(o.LabelSelector, o.FieldSelector), cached}, func() error {
				if cached {
					return p.trial.reads.List(p.cache, list, opts...)
				}
				return c.List(ctx, list, opts...)
			})
		},
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
			dryRun := new(client.CreateOptions).ApplyOptions(opts).DryRun
			return p.writeObject("create", obj, dryRun, func(obj client.Object) error { return c.Create(ctx, obj, opts...) })
		},
		Update: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
			dryRun := new(client.UpdateOptions).ApplyOptions(opts).DryRun
			return p.writeObject("update", obj, dryRun, func(obj client.Object) error { return c.Update(ctx, obj, opts...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			dryRun := new(client.PatchOptions).ApplyOptions(opts).DryRun
			return p.writeObject("patch", obj, dryRun, func(obj client.Object) error { return c.Patch(ctx, obj, patch, opts...) })
		},
		Apply: func(ctx context.Context, c client.WithWatch, config runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
			dryRun := new(client.ApplyOptions).ApplyOptions(opts).DryRun
			return p.writeConfig("apply", config, dryRun, func(config runtime.ApplyConfiguration) error { return c.Apply(ctx, config, opts...) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.DeleteOption) error {
			dryRun := new(client.DeleteOptions).ApplyOptions(opts).DryRun
			return p.writeObject("delete", obj, dryRun, func(obj client.Object) error { return c.Delete(ctx, obj, opts...) })
		},
		DeleteAllOf: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.DeleteAllOfOption) error {
			dryRun := new(client.DeleteAllOfOptions).ApplyOptions(opts).DryRun
			return p.writeObject("deletecollection", obj, dryRun, func(obj client.Object) error { return c.DeleteAllOf(ctx, obj, opts...) })
		},
		SubResourceCreate: func(ctx context.Context, c client.Client, sub string, obj, body client.Object, opts ...client.SubResourceCreateOption) error {
			dryRun := new(client.SubResourceCreateOptions).ApplyOptions(opts).DryRun
			return p.writeObject("create "+sub+" of", obj, dryRun, func(obj client.Object) error { return c.SubResource(sub).Create(ctx, obj, body, opts...) })
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, sub string, obj client.Object, opts ...client.SubResourceUpdateOption) error {
			dryRun := new(client.SubResourceUpdateOptions).ApplyOptions(opts).DryRun
			return p.writeObject("update "+sub+" of", obj, dryRun, func(obj client.Object) error { return c.SubResource(sub).Update(ctx, obj, opts...) })
		},
		SubResourcePatch: func(ctx context.Context, c client.Client, sub string, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
			dryRun := new(client.SubResourcePatchOptions).ApplyOptions(opts).DryRun
			return p.writeObject("patch "+sub+" of", obj, dryRun, func(obj client.Object) error { return c.SubResource(sub).Patch(ctx, obj, patch, opts...) })
		},
	}
	fakeserver.OnSubResourceApply(&funcs, func(_ context.Context, a fakeserver.SubResourceApply) error {
		return p.writeConfig("apply "+a.SubResource+" of", a.Config, nil, a.Forward)
	})
	return interceptor.NewClient(p.trial.cluster, funcs)
}

// serve runs one request, unless the pass is over.
func (p *process) serve(request func() error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.running {
		return errStopped
	}
	return request()
}

// A request is a read, as far as is needed to see that it is repeated. The key of a List has no name.
type request struct {
	key       fakeserver.Key
	selectors string
	cached    bool
}

// pollReads is how many reads of one thing, with no write in between, show that a pass is waiting.
const pollReads = 3

// read lets the other controllers act first if the pass is waiting for them. It counts reads and not time, so that
// each run is the same.
func (p *process) read(r request, send func() error) error {
	return p.serve(func() error {
		t := p.trial
		if p.polls[r]++; p.polls[r] < pollReads {
			return send()
		}
		if t.endWait(); !t.ok() {
			p.stop() // nobody else acts any more, so the wait would never end
			return errStopped
		}
		return send()
	})
}

// polled names what the pass keeps reading, as the end of a sentence. It is empty if the pass does not poll.
func (p *process) polled() string {
	keys := sets.New[string]()
	for r, reads := range p.polls {
		if reads >= pollReads {
			keys.Insert(r.key.String())
		}
	}
	if len(keys) == 0 {
		return ""
	}
	return ", and kept reading " + list(sets.List(keys), 3)
}

// writeObject sends a copy of obj if the reply is to be lost, so that obj is not filled in.
func (p *process) writeObject(verb string, obj client.Object, dryRun []string, send func(client.Object) error) error {
	return p.write(verb, p.trial.blank.Kinds.KeyFor(obj), len(dryRun) > 0, func(replied bool) error {
		if !replied {
			return send(obj.DeepCopyObject().(client.Object))
		}
		return send(obj)
	})
}

func (p *process) writeConfig(verb string, config runtime.ApplyConfiguration, dryRun []string, send func(runtime.ApplyConfiguration) error) error {
	u := &unstructured.Unstructured{}
	if err := fakeserver.Recode(config, u); err != nil {
		return err
	}
	return p.write(verb, p.trial.blank.Kinds.KeyFor(u), len(dryRun) > 0, func(replied bool) error {
		if !replied {
			return send(client.ApplyConfigurationFromUnstructured(u))
		}
		return send(config)
	})
}

func (p *process) write(verb string, key fakeserver.Key, dryRun bool, send func(replied bool) error) error {
	return p.serve(func() error {
		if dryRun || isEvent(key) {
			return send(true)
		}
		return p.disturbedWrite(verb, key, send)
	})
}

func (p *process) disturbedWrite(verb string, key fakeserver.Key, send func(replied bool) error) error {
	t := p.trial
	if t.beforeWrite != nil && t.beforeWrite(key) {
		t.beforeWrite, t.raced = nil, true
	}
	clear(p.polls)
	if verb == "delete" {
		t.seek(key)
	}
	cut := t.interruption.hits(key, len(t.history))
	err := t.do(entry{actor: byReconciler, verb: verb, Change: fakeserver.Change{Key: key}}, func() error {
		if err := t.refusal.refuses(verb, key, len(t.history)); err != nil {
			return err
		}
		return send(!cut)
	})
	switch {
	case len(t.history) > t.maxChanges:
		t.checkProgress()
		p.stop()
	case cut && err == nil:
		return p.interrupt()
	case t.pace == afterEachWrite:
		t.advance()
	}
	return err
}
