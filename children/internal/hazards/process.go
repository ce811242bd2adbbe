package hazards

import (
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
	cancel  context.CancelFunc
	gets    map[fakeserver.Key]int // from a stale cache, in this pass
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
		t.aborted = context.Cause(t.ctx)
	case limit.Err() != nil:
		t.fail(hangs, owner, "it was given "+t.passTimeout.String())
		t.aborted = errors.New("no further hazard was tried, since the reconciler may still be running")
	case o.panicked != "" && !stopped:
		t.fail(panics, owner, o.panicked)
	}
	return o.result, o.err
}

func (p *process) reconcile(ctx context.Context, owner types.NamespacedName, done chan<- outcome) {
	o := outcome{panicked: "runtime.Goexit, as by t.Fatal"} // unless Reconcile returns
	defer func() {
		if value := recover(); value != nil {
			o.panicked = fmt.Sprintf("%v%s", value, panicSite())
		}
		done <- o
	}()
	if p.reconciler == nil {
		p.reconciler = p.trial.New(p.client(true), p.client(false))
	}
	if p.reconciler == nil {
		o = outcome{err: errors.New("Scenario.New returned nil")}
		return
	}
	result, err := p.reconciler.Reconcile(ctx, reconcile.Request{NamespacedName: owner})
	o = outcome{result: result, err: err}
}

// panicSite returns the line that panicked. It must be called by the deferred function that recovers.
func panicSite() string {
	for skip := 2; ; skip++ {
		pc, file, line, ok := runtime.Caller(skip)
		if !ok || !strings.HasPrefix(runtime.FuncForPC(pc).Name(), "runtime.") {
			return fmt.Sprintf(", at %s:%d", path.Base(file), line)
		}
	}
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
