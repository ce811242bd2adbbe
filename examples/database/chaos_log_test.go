//go:build cluster

package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// A chaosLog has the users' acts and the operator's writes, in order. It is printed if the test fails, or anything is left over.
type chaosLog struct {
	start time.Time
	text  lockedBuffer
	print bool
}

func newChaosLog(t *testing.T) *chaosLog {
	l := &chaosLog{start: time.Now()}
	t.Cleanup(func() {
		if t.Failed() || l.print {
			t.Logf("what happened:\n%s", &l.text)
		}
	})
	return l
}

func (l *chaosLog) add(what ...any) {
	_, _ = fmt.Fprintf(&l.text, "%8.3f %s", time.Since(l.start).Seconds(), fmt.Sprintln(what...))
}

// recordWrite logs and counts a replica's write, even one that is refused or changes nothing. Events don't count.
func (c *chaos) recordWrite(replica string, response *http.Response) {
	r := response.Request
	if r.Method == http.MethodGet || strings.Contains(r.URL.Path, "/events") {
		return
	}
	c.writes.Add(1)
	c.log.add("   ", replica, r.Method, r.URL.Path, response.StatusCode)
	// The garbage collector may change a clone that has an ownerRef, so only this shows who did.
	assert.NotContains(c.t, r.URL.Path, "/"+clonePrefix, "the operator wrote to a user's clone")
}
