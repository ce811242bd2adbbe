package childrentest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kinship/kinship/children/internal/fakeserver"
)

var errStopped = errors.New("childrentest: the reconciler has been stopped")

// A process is one reconciler, from Scenario.New until it crashes or the trial ends.
type process struct {
	trial      *trial
	reconciler reconcile.Reconciler

	// mu is held for each request, and guards the trial during a pass: a reconciler may start goroutines.
	mu      sync.Mutex
	running bool // requests are refused otherwise
	started bool // Scenario.New has returned a reconciler
	cancel  context.CancelFunc
	gets    map[fakeserver.Key]int // from a stale cache, in this pass
	polls   map[request]int        // since the last write of this pass
}

// An outcome is how a call of Reconcile ended.
type outcome struct {
	result   reconcile.Result
	err      error
	panicked string
}

// pass calls Reconcile once.
func (t *trial) pass(owner fakeserver.Key) (reconcile.Result, error) {
	if t.process == nil {
		t.process = &process{trial: t}
	}
	p := t.process
	limit, release := context.WithTimeout(t.ctx, t.passTimeout)
	defer release()
	ctx, cancel := context.WithCancel(limit)
	defer cancel()
	p.mu.Lock()
	p.running, p.cancel, p.gets = true, cancel, map[fakeserver.Key]int{}
	p.polls, t.raced = map[request]int{}, false
	p.mu.Unlock()

	done := make(chan outcome, 1)
	go p.reconcile(ctx, types.NamespacedName{Namespace: owner.Namespace, Name: owner.Name}, done)
	var o outcome
	select {
	case o = <-done:
	case <-limit.Done():
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	stopped := !p.running
	p.running = false
	switch {
	case t.ctx.Err() != nil:
		t.abort(context.Cause(t.ctx))
	case !p.started && limit.Err() != nil:
		t.abort(fmt.Errorf("Scenario.New did not return in %s", t.passTimeout))
	case limit.Err() != nil:
		t.fail(hangs, waits, owner, "it was given "+t.passTimeout.String()+p.polled())
		t.abort(errors.New("no further hazard was tried, since the reconciler may still be running"))
	case stopped:
	case !p.started && o.panicked != "":
		t.abort(fmt.Errorf("Scenario.New panicked: %s\nIt is called for each trial, so it can't register anything globally, such as metrics", o.panicked))
	case !p.started:
		t.abort(errors.New("Scenario.New returned nil"))
	case o.panicked != "":
		t.fail(panics, crashes, owner, o.panicked)
	}
	return o.result, o.err
}

func (p *process) reconcile(ctx context.Context, owner types.NamespacedName, done chan<- outcome) {
	var o *outcome
	defer func() {
		if o == nil {
			o = &outcome{panicked: fmt.Sprint(cmp.Or[any](recover(), "runtime.Goexit, as by t.Fatal")) + panicSite()}
		}
		done <- *o
	}()
	if p.reconciler == nil {
		p.reconciler = p.trial.New(p.client(true), p.client(false))
	}
	if p.reconciler == nil {
		o = &outcome{}
		return
	}
	p.mu.Lock()
	p.started = true
	p.mu.Unlock()
	result, err := p.reconciler.Reconcile(ctx, reconcile.Request{NamespacedName: owner})
	o = &outcome{result: result, err: err}
}

// calledFrom separates the line that panicked from its callers.
const calledFrom = ", called from "

// panicSite returns the line that panicked, and its nearest callers. It must be called by a deferred function.
func panicSite() string {
	pcs := make([]uintptr, 256)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs)])
	var lines []string
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		pkg, _, _ := strings.Cut(path.Base(f.Function), ".")
		switch {
		case f.Function == "runtime.gopanic", f.Function == "runtime.Goexit":
			lines = nil // a deferred function may have panicked again, and the first panic is the deepest
		case strings.HasPrefix(f.Function, "internal/runtime/"), strings.HasPrefix(f.Function, "runtime."):
		case pkg == "testing", pkg == "childrentest":
		default:
			lines = append(lines, fmt.Sprintf("%s:%d", path.Base(f.File), f.Line))
		}
	}
	return ", at " + strings.Join(lines[:min(len(lines), 4)], calledFrom)
}

// stop refuses the rest of the pass's requests. It expects mu to be held.
func (p *process) stop() {
	p.running = false
	p.cancel()
}

// restart has the next pass made by a new reconciler.
func (t *trial) restart() {
	t.note("the reconciler restarts")
	t.process, t.stirred = nil, true
}
