//go:build cluster

package main

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// A chaosLog has the users' acts and the operator's writes, in order. It is printed if the test fails or a child leaks.
type chaosLog struct {
	start  time.Time
	text   lockedBuffer
	leaked []chaosKey
}

func newChaosLog(t *testing.T) *chaosLog {
	l := &chaosLog{start: time.Now()}
	t.Cleanup(func() {
		if t.Failed() || len(l.leaked) > 0 {
			t.Logf("leaked: %s\nwhat happened:\n%s", l.leaked, &l.text)
		}
	})
	return l
}

func (l *chaosLog) add(what ...any) {
	_, _ = fmt.Fprintf(&l.text, "%8.3f %s", time.Since(l.start).Seconds(), fmt.Sprintln(what...))
}

// recordWrites logs and counts the writes of a replica.
func (c *chaos) recordWrites(replica string) func(*http.Request, int) {
	return func(r *http.Request, status int) {
		c.writes.Add(1)
		c.log.add("   ", replica, r.Method, r.URL.Path, status)
		// The garbage collector may change a clone that has an ownerRef, so only this shows who did.
		assert.NotContains(c.t, r.URL.Path, "/"+clonePrefix, "the operator wrote to a user's clone")
	}
}
